import type { TopicPartition } from '../base/partition.js';
import { SECOND } from '../base/units.js';
import type { Store } from '../stores/store.js';

export const STORE_CALLS = [
  'create',
  'head',
  'delete',
  'beginUpload',
  'uploadPart',
  'flushUpload',
  'completeUpload',
  'abortUpload',
] as const;

/** One attempt, whether it succeeded or not. */
export interface CallTiming {
  call: (typeof STORE_CALLS)[number];
  seconds: number;
}

/** Who wrote a partition's newest log entry. */
export interface LastWriter {
  owner: string | undefined;
  /** About when records were last committed, if any ever were. */
  at: number | undefined;
}

export interface TableReport {
  /** '' for the table at the sink's URL. */
  name: string;
  /** Of its current snapshot, as this daemon last saw it. */
  snapshotAt: number | undefined;
  /** Since when files have waited to be folded, or the catalog has been asked for it in vain. */
  waitingSince: number | undefined;
  /** Data files, if its snapshot says. */
  files: number | undefined;
  /** Undefined if upkeep is off. */
  smallFiles: number | undefined;
  /** Commits that a rival's came before, since the table was opened. */
  conflicts: number;
  /** Set for a keyed table: the changes that it passed over, or had no values for. */
  keyed: { late: number; orphans: number } | undefined;
}

/** What a store's sink can tell beyond its commits. */
export interface SinkInsight {
  /** Files wait for a worker to build them, rather than for the store. */
  isSealing(): boolean;
  onTimings(listener: (timings: CallTiming[]) => void): void;
  /** Those that this daemon has open. It sends no request. Unset if the sink writes no tables. */
  tables?: () => Promise<TableReport[]>;
  /** One attempt, which costs five requests. Undefined if the partition has no log. */
  lastWriter(partition: TopicPartition): Promise<LastWriter | undefined>;
}

/** The same store, which reports how long its calls took, at most once a second. */
export function timedStore(store: Store, report: (timings: CallTiming[]) => void): Store {
  const timings: CallTiming[] = [];
  const note = (timing: CallTiming): void => {
    if (timings.push(timing) === 1) setTimeout(() => report(timings.splice(0)), SECOND).unref();
  };
  return new Proxy(store, {
    get(_, name: keyof Store): unknown {
      const member: unknown = Reflect.get(store, name);
      if (typeof member !== 'function') return member;
      const call = STORE_CALLS.find((timed) => timed === name);
      if (!call) return member.bind(store);
      return async (...args: unknown[]): Promise<unknown> => {
        const startedAt = performance.now();
        try {
          return (await member.apply(store, args)) as unknown;
        } finally {
          note({ call, seconds: (performance.now() - startedAt) / SECOND });
        }
      };
    },
  });
}
