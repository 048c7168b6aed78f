import { sleep } from '../../base/clock.js';
import { hasCode } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import type { Access } from '../commit/access.js';
import type { Position } from '../sink.js';
import { SchemaKeeper, type SchemaNews, type SchemaRules } from './keeper.js';

/** A partition that brings no first chunk in this time has no say in new types. */
const FIRST_CHUNK_MS = 5 * SECOND;
const POLL_MS = 50;
/** Data that keeps widening would else be read again and again, and never be committed. */
const MAX_RESTARTS = 3;

/** One claim's part in its topic's schema. */
export interface Member {
  keeper: SchemaKeeper;
  ready: Promise<void>;
  /** Returns the offset at which the claim must commit, or Infinity. */
  claimed(to: number): number;
  staged(to: number): void;
}

/** A claim that has had no chunk yet. */
interface Unread extends TopicPartition {
  /** Where it starts, once that is known. */
  from?: number;
  hasLag?: boolean;
}

/** A pipeline's schemas, by topic, and what its claims mean for them. */
export class SinkSchemas {
  private readonly keepers = new Map<string, SchemaKeeper>();
  private readonly unread = new Set<Unread>();
  /** By partition: how often its records from `from` were dropped for new types, and up to where. */
  private readonly restarts = new Map<string, { count: number; from: number; to: number }>();

  constructor(
    private readonly access: Access,
    private readonly rules: SchemaRules,
    private readonly positions: (only: TopicPartition) => Promise<Position[]>,
    private readonly tell: (topic: string, news: SchemaNews) => void,
  ) {}

  /** `ended` is the claim's signal. */
  join({ topic, partition }: TopicPartition, ended: AbortSignal): Member {
    const keeper = this.keeperOf(topic);
    const own: Unread = { topic, partition };
    const name = nameOf(own);
    const earlier = this.restarts.get(name);
    const isOverdue = earlier !== undefined && earlier.count >= MAX_RESTARTS;
    let stagedTo = 0;
    this.unread.add(own);
    ended.addEventListener('abort', () => {
      this.unread.delete(own);
      if (own.from === undefined) return;
      if (!hasCode(ended.reason, 'schema.changed')) return void this.restarts.delete(name);
      const count = earlier?.from === own.from ? earlier.count + 1 : 1;
      this.restarts.set(name, { count, from: own.from, to: stagedTo });
    });
    return {
      keeper,
      ready: isOverdue ? keeper.publish() : keeper.load(),
      claimed(to) {
        own.from = to;
        return isOverdue && earlier.from === to ? earlier.to : Infinity;
      },
      staged: (to) => {
        stagedTo = to;
        this.unread.delete(own);
      },
    };
  }

  private keeperOf(topic: string): SchemaKeeper {
    const { access, rules, keepers } = this;
    const tell = (news: SchemaNews): void => this.tell(topic, news);
    const keeper =
      keepers.get(topic) ??
      new SchemaKeeper(access, topic, rules, tell, () => this.firstChunks(topic));
    keepers.set(topic, keeper);
    return keeper;
  }

  private async firstChunks(topic: string): Promise<void> {
    const { clock } = this.access;
    const asked = new Set<Unread>();
    for (const endsAt = clock.now() + FIRST_CHUNK_MS; clock.now() < endsAt;) {
      const waiting = [...this.unread].filter((one) => one.topic === topic && one.hasLag !== false);
      if (waiting.length === 0) break;
      for (const one of waiting.filter((one) => one.from !== undefined && !asked.has(one))) {
        asked.add(one);
        this.positions({ topic, partition: one.partition }).then(
          ([position]) => (one.hasLag = (position?.end ?? 0) > one.from!),
          () => {},
        );
      }
      await sleep(clock, POLL_MS);
    }
    // A quiet partition may have lag by the next time.
    for (const one of this.unread) if (one.topic === topic) one.hasLag = undefined;
  }
}
