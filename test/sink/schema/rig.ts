import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { setImmediate } from 'node:timers/promises';
import type { Test } from 'tap';
import type { Failure } from '../../../src/base/errors.js';
import { DAY, MINUTE } from '../../../src/base/units.js';
import type { ChunkSchema } from '../../../src/formats/encoder.js';
import type { Committed } from '../../../src/sink/sink.js';
import { Scratch } from '../../../src/sink/targets/files/scratch.js';
import { Random } from '../../chaos/random.js';
import { Host, Timeline } from '../../simulation/timeline.js';
import { TrackedArena } from '../../simulation/tracked-arena.js';
import { temporaryDirectory } from '../../support/daemon.js';
import { MemoryStore } from '../../support/memory-store.js';
import { openParquetWorker } from '../../support/parquet-worker.js';
import type { Settings } from '../../support/process.js';
import { bufferOf } from '../../support/schema-checker.js';
import { testSink } from '../../support/store-sink.js';

export const CHECKPOINT_MS = 10 * MINUTE;

type DaemonOptions = Pick<Parameters<typeof testSink>[0], 'fillingLimit' | 'positions'> & {
  sink?: Settings['sink'];
};

/** Real Parquet sinks and encoders, with a store in memory, a real disk and a virtual clock. */
export class Lake {
  readonly timeline = new Timeline(new Random(1));
  readonly store: MemoryStore;

  constructor(
    private readonly t: Test,
    minPartBytes = 0,
  ) {
    this.store = new MemoryStore({ minPartBytes, now: () => this.timeline.now() });
  }

  keys(pattern: RegExp) {
    return [...this.store.objects.keys()].filter((key) => pattern.test(key));
  }

  text(key: string) {
    return this.store.objects.get(key)!.bytes.toString();
  }

  /** In the order in which they became visible. */
  files() {
    return Promise.all(
      this.keys(/\.parquet$/).map(async (key) => {
        const file = bufferOf(this.store.objects.get(key)!.bytes);
        const { schema, row_groups } = parquetMetadata(file);
        const columns = schema
          .slice(1)
          .map(({ name, type, field_id }) => [name, `${type} #${field_id}`]);
        return {
          columns: Object.fromEntries(columns),
          groups: row_groups.map(({ num_rows }) => Number(num_rows)),
          rows: await parquetReadObjects({ file }),
        };
      }),
    );
  }

  /** Lets the disk work until `done` holds, with the clock at rest. */
  async until(done: () => unknown) {
    while (!done()) await setImmediate();
  }

  async daemon({ sink: settings, ...options }: DaemonOptions = {}) {
    const { layouts, schemaRules, process, seal } = await openParquetWorker(settings);
    const arena = new TrackedArena();
    const seals: { isSpilled: boolean }[] = [];
    const scratch = new Scratch(
      temporaryDirectory(this.t),
      (job) => (seals.push({ isSpilled: job.spoolPath !== undefined }), seal(job, arena)),
      () => {},
    );
    const told: { schema?: ChunkSchema; version?: number } = {};
    const { sink, account } = testSink({
      ...options,
      store: this.store,
      clock: new Host('daemon', this.timeline),
      arena,
      policy: { checkpointMs: CHECKPOINT_MS, retentionMs: 7 * DAY, maxErrorRatio: 1 },
      onTrouble: () => {},
      parquet: { layouts, schemaRules, scratch, onSchema: (_, news) => Object.assign(told, news) },
    });

    const claim = async (partition = 0) => {
      const heard = { commits: [] as Committed[], failures: [] as Failure[] };
      const writer = sink.writer(
        { topic: 'events', partition },
        { committed: (one) => heard.commits.push(one), failed: (one) => heard.failures.push(one) },
      );
      let { to } = await writer.claim({ groupOffset: undefined, start: 0 });
      /** Stages the next records as one chunk. */
      const send = async (...rows: object[]) => {
        const numbered = rows.map((row): [number, object] => [to++, { folder: 'day', ...row }]);
        writer.append(arena.keep(await process(numbered, told.schema)));
      };
      return { writer, send, ...heard };
    };
    const isBalanced = () =>
      arena.leased.size === 0 &&
      account.filling === 0 &&
      account.load.absorbed === arena.cost &&
      scratch.openBytes + scratch.closedBytes === 0;
    return { claim, account, scratch, seals, told, isBalanced };
  }

  /** One checkpoint of a new daemon. */
  async commit(rows: object[], options?: DaemonOptions) {
    const daemon = await this.daemon(options);
    const { send, writer } = await daemon.claim();
    await send(...rows);
    await writer.finish();
    return daemon;
  }
}
