import { sleep } from '../../src/base/clock.js';
import type { ChunkSchema } from '../../src/formats/encoder.js';
import type { SealJob } from '../../src/formats/format.js';
import type { SchemaNews } from '../../src/sink/schema/keeper.js';
import { Scratch } from '../../src/sink/targets/files/scratch.js';
import type { SinkAccount } from '../../src/sink/targets/files/pressure.js';
import type { FilesSink } from '../../src/sink/targets/files/store-sink.js';
import type { TablesHost } from '../../src/sink/targets/table/tables.js';
import type { ParquetWorker } from '../support/parquet-worker.js';
import { testSink } from '../support/store-sink.js';
import { RemoteStore } from './network.js';
import { driftingFields, WORKERS } from './parquet.js';
import { CHECKPOINT_MS, RETENTION_MS } from './scenario.js';
import { isExpected, openTables } from './tables/lake.js';
import { wideningFields } from './tables/rows.js';
import { Tenure } from './tenure.js';
import { Host } from './timeline.js';
import type { TopicPart } from './topic.js';
import { TrackedArena } from './tracked-arena.js';
import type { World } from './world.js';

const CLOSE_WITHIN_MS = 30 * CHECKPOINT_MS;

/** One process: the real sink, on its own clock and its own way to the bucket. */
export class Daemon {
  readonly host: Host;
  readonly arena = new TrackedArena();
  readonly sink: FilesSink;
  private readonly account: SinkAccount;
  private readonly tenures = new Map<TopicPart, Tenure>();
  closed = false;
  /** For a Parquet sink: its worker, what that was last told, and the transform. */
  readonly worker: ParquetWorker | undefined;
  schema: ChunkSchema | undefined;
  readonly fields: () => object;

  constructor(
    name: string,
    readonly world: World,
  ) {
    const { scenario, bucket, network, encoders } = world;
    const { pace, tables } = scenario;
    this.host = new Host(name, scenario.timeline);
    this.worker = encoders?.worker ?? WORKERS.get(scenario.settings.groupBytes ?? 0);
    this.fields = tables ? wideningFields(scenario) : driftingFields(scenario.dice);
    const store = new RemoteStore(bucket, network, this.host, (step) => this.step(step));
    const { sink, account } = testSink({
      parquet: this.worker && this.parquet(this.worker, store),
      store,
      clock: scenario.paced(this.host),
      arena: this.arena,
      policy: {
        checkpointMs: CHECKPOINT_MS * pace,
        retentionMs: RETENTION_MS * pace,
        maxErrorRatio: 1,
      },
      rollBytes: scenario.settings.rollBytes,
      fillingLimit: scenario.settings.fillingLimit,
      onTrouble: ({ code, message }) => {
        if (code === 'store.stale') scenario.saw('wait for a listing');
        else if (tables && isExpected(code, tables)) scenario.saw(code);
        else if (code !== 'store.unavailable') scenario.violated(`trouble: ${code}: ${message}`);
      },
    });
    this.sink = sink;
    this.account = account;
  }

  private parquet({ layouts, schemaRules, seal }: ParquetWorker, store: RemoteStore) {
    const { host, arena } = this;
    const { scenario, lake, encoders } = this.world;
    const sealLater = async (job: SealJob) => {
      await sleep(host, scenario.dice.between(1, 40));
      return seal(job, arena);
    };
    const scratch = new Scratch('', sealLater, () => {});
    // A seed must not depend on the machine's cores.
    scratch.sealing.concurrency = 2;
    const onSchema = (_: string, { schema, table }: SchemaNews) => {
      if (table === undefined) this.schema = schema;
      else this.schema!.tables!.set(table, schema);
    };
    const open = (own: TablesHost) =>
      openTables(scenario, encoders!, lake!.catalogFor(store, own.sink.clock), own);
    return { layouts, schemaRules, scratch, onSchema, ...(lake && { openTables: open }) };
  }

  own(part: TopicPart) {
    this.tenures.get(part)?.drop();
    const tenure = new Tenure(this, part);
    this.tenures.set(part, tenure);
    return tenure;
  }

  /** A point at which the process may crash or freeze. */
  step(step: string) {
    const { host, world } = this;
    const { scenario } = world;
    if (host.state !== 'running') return;
    if (scenario.strikes('crash')) {
      host.state = 'dead';
      scenario.saw(`crash at ${step}`, host.name);
      const recovering = [...this.tenures.values()].some(({ claiming }) => claiming);
      if (recovering && step === 'complete') scenario.saw("crash while publishing another's files");
    } else if (scenario.strikes('freeze')) {
      host.state = 'frozen';
      scenario.saw('freeze', host.name);
      const checkpoints = scenario.dice.pick([0.5, 2, 5]);
      scenario.timeline.after((0.5 + host.random()) * checkpoints * CHECKPOINT_MS, () =>
        host.wake(),
      );
    } else {
      return;
    }
    world.missHeartbeats(this);
  }

  async shutDown() {
    const tenures = [...this.tenures.values()];
    await Promise.all(tenures.map((tenure) => new Promise<void>((done) => tenure.finish(done))));
    const { pace, tables } = this.world.scenario;
    await this.sink.close(tables?.endsDrained ?? false, CLOSE_WITHIN_MS * pace);
    this.closed = true;
  }

  get leaks() {
    const { leased, cost, freedTwice } = this.arena;
    const { filling, load, writers } = this.account;
    const balanced = filling === 0 && load.absorbed === cost;
    return leased.size > 0 || freedTwice || writers.size > 0 || !balanced;
  }
}
