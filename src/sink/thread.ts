// The sink thread's entry point. Other threads import only its types.
import { parentPort, workerData } from 'node:worker_threads';
import pLimit from 'p-limit';
import { Arena, type ArenaMemory } from '../base/bytes/arena.js';
import { systemClock } from '../base/clock.js';
import { lookUp } from '../base/collections.js';
import { DAEMON_NAME } from '../base/daemon-name.js';
import type { Failure } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import { retryAtStart } from '../base/retry.js';
import { KiB } from '../base/units.js';
import type { SealJob } from '../formats/format.js';
import { fileLayout } from '../formats/layout.js';
import { writingOf } from '../formats/settings.js';
import type { TableWish } from '../formats/encoder.js';
import { openStore } from '../stores/open.js';
import type { Seal } from '../worker/contract.js';
import { openSealerOf } from '../worker/open-formats.js';
import type { RecordPlan } from '../worker/plan.js';
import type { ClaimRequest } from './commit/claim.js';
import { withoutRetry } from './commit/access.js';
import { PartitionLog } from './commit/partition-log.js';
import { type CallTiming, type LastWriter, timedStore } from './insight.js';
import { connectThreads } from './rpc.js';
import type { SchemaNews } from './schema/keeper.js';
import type { Committed, Delivery, Position, SinkLoad, Writer } from './sink.js';
import type { FilesPolicy } from './targets/files/files-claim.js';
import { Pressure, SinkAccount } from './targets/files/pressure.js';
import type { SinkSettings } from './targets/files/settings.js';
import { FilesSink, type StoreSinkOptions } from './targets/files/store-sink.js';

export interface SinkThreadData {
  arena: ArenaMemory;
  fillingLimit: number;
}

export interface SinkSpec {
  settings: SinkSettings;
  plan: RecordPlan;
  owner: string;
  policy: Omit<FilesPolicy, 'timeFolderOf'>;
  scratchDir: string;
}

/** What this thread tells and asks the ingest thread. */
export interface IngestCalls {
  committed(writer: number, checkpoint: Committed): void;
  failed(writer: number, failure: Failure): void;
  load(sink: number, load: SinkLoad): void;
  trouble(sink: number, failure: Failure): void;
  timed(sink: number, timings: CallTiming[]): void;
  schema(sink: number, topic: string, news: SchemaNews): void;
  seal(sink: number, request: SealJob): ReturnType<Seal>;
  positions(sink: number, only?: TopicPartition): Promise<Position[]>;
}

/** A close that runs out of time says so while it is still being waited for. */
const REPLY_MS = 100;
const TINY_FILE_BYTES = 16 * KiB;

const data = workerData as SinkThreadData;
const arena = new Arena(data.arena);
const pressure = new Pressure(data.fillingLimit);
const sinks = new Map<number, FilesSink>();
const writers = new Map<number, Writer>();
/** For all sinks, since the next job writes over the pieces of the last. */
const oneAtATime = pLimit(1);

const calls = {
  ping(): void {},
  open,
  pinStart: (id: number, topic: string, offsets: number[]) =>
    lookUp(sinks, id).pinStart(topic, offsets),
  openTables: (id: number, topic: string, wishes: Map<string, TableWish>) =>
    lookUp(sinks, id).tables!.admit(topic, wishes),
  tables: (id: number) => lookUp(sinks, id).tables?.report() ?? [],
  claim(sinkId: number, id: number, partition: TopicPartition, request: ClaimRequest) {
    const sink = lookUp(sinks, sinkId);
    const writer = sink.writer(partition, {
      committed(checkpoint): void {
        void ingest.committed.asEvent(id, checkpoint);
        // A pipeline that was stalled by these files sends nothing else that would wake it.
        sink.options.account.onChange();
      },
      failed: (failure): void => void ingest.failed.asEvent(id, failure),
    });
    writers.set(id, writer);
    return writer.claim(request);
  },
  async lastWriter(id: number, partition: TopicPartition): Promise<LastWriter | undefined> {
    const access = withoutRetry(lookUp(sinks, id).options.store);
    const head = await new PartitionLog(partition, access).newest();
    if (!head) return undefined;
    return { owner: head.owner, at: head.kind === 'data' ? head.at : head.last && head.outputAt };
  },
  append: (id: number, delivery: Delivery) => lookUp(writers, id).append(delivery),
  finish: (id: number) => lookUp(writers, id).finish(),
  /** The last call for a writer. */
  abandon(id: number): void {
    writers.get(id)?.abandon();
    writers.delete(id);
  },
  async close(id: number, drained: boolean, withinMs?: number): Promise<void> {
    const sink = lookUp(sinks, id);
    await sink.close(drained, withinMs && Math.max(0, withinMs - REPLY_MS));
    sink.options.store.close();
    sinks.delete(id);
  },
};

/** What the ingest thread asks of this one. It numbers the sinks and the writers. */
export type SinkCalls = typeof calls;

const ingest = connectThreads<IngestCalls, SinkCalls>(parentPort!, calls);

/** A file of a few rows costs less to build here than to send to a worker and back. */
async function sealerFor(id: number, plan: RecordPlan): Promise<Seal> {
  const own = writingOf(plan.output).grouping && (await openSealerOf(plan));
  return async (job) => {
    const isTiny = 'size' in job && job.size <= TINY_FILE_BYTES && job.isFirst && job.earlier;
    if (!own || !isTiny || job.columns.length > TINY_FILE_BYTES) return ingest.seal(id, job);
    return oneAtATime(async () => {
      const { pieces, note } = (await own(job))!;
      return { lease: { bytes: Buffer.concat(pieces) }, note };
    });
  };
}

async function open(id: number, spec: SinkSpec): Promise<void> {
  const { plan, settings } = spec;
  const seal = await sealerFor(id, plan);
  const store = await retryAtStart(() => openStore(settings));
  const account = SinkAccount.reporting(
    arena,
    spec.scratchDir,
    seal,
    (load) => void ingest.load.asEvent(id, load),
  );
  const { grouping, tables } = writingOf(plan.output);
  const timed = timedStore(store, (timings) => void ingest.timed.asEvent(id, timings));
  const prove = async (): Promise<StoreSinkOptions['openTables']> => {
    await retryAtStart(() => store.prepare());
    if (!tables) return undefined;
    const { prepareTables } = await import('./targets/table/prepare.js');
    return prepareTables({
      settings,
      plan,
      store: timed,
      scratch: account.scratch,
      ...spec.policy,
    });
  };
  const openTables = await prove().catch((error: unknown) => {
    store.close();
    throw error;
  });
  const sink = new FilesSink({
    store: timed,
    openTables,
    author: { group: spec.owner, config: plan.hash, clock: systemClock, owner: DAEMON_NAME },
    policy: {
      ...spec.policy,
      timeFolderOf(folder) {
        if (!settings.success.enabled || tables) return undefined;
        const segments = folder.split('/');
        return segments.slice(0, segments.length - plan.segmentsAfterTime).join('/');
      },
    },
    rollBytes: settings.roll.size,
    success: { ...settings.success, enabled: settings.success.enabled && !tables },
    layouts: { data: fileLayout(plan, 'data'), 'dead-letter': fileLayout(plan, 'dead-letter') },
    schemaRules: grouping,
    onSchema: (topic, news) => void ingest.schema.asEvent(id, topic, news),
    account,
    pressure,
    positions: (only) => ingest.positions(id, only),
    onTrouble: (failure) => void ingest.trouble.asEvent(id, failure),
  });
  await account.scratch.fitToDisk();
  sinks.set(id, sink);
}
