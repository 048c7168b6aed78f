import { type Clock, sleep } from '../../base/clock.js';
import { hasCode } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import type { Position } from '../sink.js';
import type { Keepers } from './keeper.js';

/** A partition that brings no first chunk in this time has no say in new types. */
const FIRST_CHUNK_MS = 5 * SECOND;
const POLL_MS = 50;
/** Data that keeps widening would else be read again and again, and never be committed. */
const MAX_RESTARTS = 3;

/** One claim's part in its topic's schema. */
export interface SchemaMember {
  keepers: Keepers;
  ready: Promise<void>;
  /** Returns the offset at which the claim must commit, or Infinity. */
  claimed(to: number): number;
  staged(to: number): void;
  committed(): void;
}

/** A claim that has had no chunk yet. */
interface Unread {
  partition: number;
  /** Where it starts, once that is known. */
  from?: number;
}

interface Topic {
  keepers: Keepers;
  unread: Set<Unread>;
  /** By partition: how often its records were dropped for new types since a commit, and up to where. */
  restarts: Map<number, { count: number; to: number }>;
}

/** A pipeline's schemas, by topic, and what its claims mean for them. */
export class SinkSchemas {
  private readonly topics = new Map<string, Topic>();

  constructor(
    private readonly clock: Clock,
    private readonly positions: (only: TopicPartition) => Promise<Position[]>,
    private readonly open: (topic: string, beforeInferring: () => Promise<void>) => Keepers,
  ) {}

  /** `ended` is the claim's signal. */
  join({ topic, partition }: TopicPartition, ended: AbortSignal): SchemaMember {
    ended.throwIfAborted();
    const { keepers, unread, restarts } = this.topicOf(topic);
    const own: Unread = { partition };
    const earlier = restarts.get(partition);
    const isOverdue = earlier !== undefined && earlier.count >= MAX_RESTARTS;
    let stagedTo = 0;
    // One that reads again has had its say.
    if (!earlier) unread.add(own);
    ended.addEventListener('abort', () => {
      unread.delete(own);
      if (own.from === undefined) return;
      if (!hasCode(ended.reason, 'schema.changed')) return void restarts.delete(partition);
      restarts.set(partition, { count: (restarts.get(partition)?.count ?? 0) + 1, to: stagedTo });
    });
    return {
      keepers,
      ready: keepers.load().then(() => (isOverdue ? keepers.publish() : undefined)),
      claimed(to) {
        own.from = to;
        return isOverdue ? earlier.to : Infinity;
      },
      staged(to) {
        stagedTo = to;
        unread.delete(own);
      },
      committed: () => void restarts.delete(partition),
    };
  }

  async renew(): Promise<void> {
    await Promise.all([...this.topics.values()].map(async ({ keepers }) => keepers.renew?.()));
  }

  private topicOf(name: string): Topic {
    const known = this.topics.get(name);
    if (known) return known;
    const unread = new Set<Unread>();
    const keepers = this.open(name, () => this.firstChunks(name, unread));
    const topic: Topic = { keepers, unread, restarts: new Map() };
    this.topics.set(name, topic);
    return topic;
  }

  private async firstChunks(topic: string, unread: Set<Unread>): Promise<void> {
    const { clock } = this;
    const asked = new Set<Unread>();
    const quiet = new Set<Unread>();
    for (const endsAt = clock.now() + FIRST_CHUNK_MS; clock.now() < endsAt;) {
      const waiting = [...unread].filter((one) => !quiet.has(one));
      if (waiting.length === 0) return;
      for (const one of waiting.filter((one) => one.from !== undefined && !asked.has(one))) {
        asked.add(one);
        this.positions({ topic, partition: one.partition }).then(
          ([position]) => (position?.end ?? 0) > one.from! || quiet.add(one),
          () => {},
        );
      }
      await sleep(clock, POLL_MS);
    }
  }
}
