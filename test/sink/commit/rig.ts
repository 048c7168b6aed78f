import { noCounts } from '../../../src/worker/contract.ts';
import { Random } from '../../chaos/random.js';
import type { Failure } from '../../../src/base/errors.js';
import { DAY, SECOND } from '../../../src/base/units.js';
import { Arena } from '../../../src/base/bytes/arena.js';
import type { ClaimRequest } from '../../../src/sink/commit/claim.js';
import { type Entry, logFolder } from '../../../src/sink/commit/entry.js';
import { PartitionLog } from '../../../src/sink/commit/partition-log.js';
import type { Delivery } from '../../../src/sink/sink.js';
import { Host, Timeline } from '../../simulation/timeline.js';
import { MemoryStore } from '../../support/memory-store.js';
import { testSink } from '../../support/store-sink.js';

export const PARTITION = { topic: 'events', partition: 0 };
export const CHECKPOINT_MS = 600 * SECOND;
export const RETENTION_MS = 7 * DAY;

/** Real sinks on one partition, with a store in memory and a virtual clock. */
export class Rig {
  readonly timeline = new Timeline(new Random(1));
  readonly store = new MemoryStore({ now: () => this.timeline.now() });
  readonly log = new PartitionLog(PARTITION, {
    store: this.store,
    clock: this.timeline,
    retry: (attempt) => attempt(),
  });

  /** Oldest first. */
  get entries() {
    return [...this.store.objects]
      .filter(([key]) => key.startsWith(logFolder(PARTITION)))
      .map(([, { bytes }]) => JSON.parse(bytes.toString()) as Entry)
      .sort((a, b) => a.seq - b.seq);
  }

  get files() {
    return [...this.store.objects.keys()].filter((key) => !key.startsWith('_penstock/'));
  }

  /** Lets time pass until `work` settles. */
  async settle<T>(work: Promise<T>) {
    let settled = false;
    const note = () => (settled = true);
    void work.then(note, note);
    if (!(await this.timeline.run(CHECKPOINT_MS, () => settled))) throw new Error('it hangs');
    return work;
  }

  /** Starts a daemon, which claims the partition. */
  async claim({ group, ...request }: Partial<ClaimRequest> & { group?: string } = {}) {
    const host = new Host('daemon', this.timeline);
    const heard = { offsets: [] as number[], failures: [] as Failure[], troubles: [] as Failure[] };
    const { sink, account } = testSink({
      store: this.store,
      clock: host,
      arena: Arena.create(0),
      group,
      policy: { checkpointMs: CHECKPOINT_MS, retentionMs: RETENTION_MS, maxErrorRatio: 0.5 },
      onTrouble: (failure) => heard.troubles.push(failure),
    });
    const writer = sink.writer(PARTITION, {
      committed: ({ to }) => heard.offsets.push(to),
      failed: (failure) => heard.failures.push(failure),
    });
    const claimed = await this.settle(
      writer.claim({ groupOffset: undefined, start: 0, ...request }),
    );
    return { host, sink, account, writer, claimed, ...heard };
  }

  /** Leaves a log whose newest entry is the published one for `[from, to)`. */
  async commitAndCrash(from: number, to: number) {
    const { host, writer, offsets } = await this.claim();
    writer.append(records(from, to));
    await this.timeline.run(CHECKPOINT_MS, () => offsets.length > 0);
    host.state = 'dead';
  }

  /** Leaves a log whose newest entry is decided, with its file not yet visible. */
  async decideAndCrash(from: number, to: number) {
    const { completeUpload } = this.store;
    this.store.completeUpload = () => new Promise(() => {});
    await this.commitAndCrash(from, to);
    this.store.completeUpload = completeUpload;
  }
}

/** The records `[from, to)`, of which `deadLetters` failed. */
export function records(from: number, to: number, deadLetters = 0): Delivery {
  const bytes = Buffer.from(`${from} to ${to}\n`);
  const read = to - from;
  const span = { firstOffset: from, lastOffset: to - 1, records: read, rawBytes: bytes.length };
  return {
    to,
    blocks: [{ kind: 'data', folder: 'day', variant: '', lease: { bytes }, crc32: 0, ...span }],
    counts: { ...noCounts(), read, written: read - deadLetters, deadLetters },
    reasons:
      deadLetters > 0
        ? { 'record.bad-json': { count: deadLetters, offset: from, reason: 'No JSON' } }
        : {},
    now: 0,
    caughtUp: false,
  };
}
