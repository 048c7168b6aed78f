import type { PartitionTap } from '../batches/chunk.js';
import { SECOND } from '../../base/units.js';

const FIRST_WAIT_MS = 5 * SECOND;

/** One stay of a tap in the lane. Adding the tap again makes another, which old replies miss. */
export class FetchCursor {
  /** More is known to be waiting, so it is fetched at once. Otherwise it waits for a tick. */
  isBehind = true;
  isDue = true;
  /** The last reply found it at its end, with nothing new. */
  isIdle = false;
  stalls = 0;
  /** How long a patient fetch waits for it. */
  waitMs = FIRST_WAIT_MS;
  quickReplies = 0;
  lastDataAt = performance.now();
  askedAt = performance.now();
  /** Under `client.rack`: where it is fetched. At `leader-only` no rack is named, so it stays there. */
  place: 'leader' | 'follower' | 'leader-only' = 'leader';
  /** When the leader is asked again which replica to read. */
  placedUntil = Infinity;
  /** The end that the leader gave as it sent the cursor on. A follower's may be behind. */
  leaderEnd = 0;
  /** Of the batch before `offset`, once it has been delivered. */
  lastCrc: number | undefined;
  /**
   * A fetch names its topic, and during a pause or a lull another may have taken the name. So the last batch
   * is fetched again, and must be the same.
   */
  proof: 'needless' | 'wanted' | 'just-given' = 'needless';

  constructor(
    readonly tap: PartitionTap,
    public offset: number,
  ) {}

  /** Notes a fetch, and returns the offset that it starts at. */
  ask(pauseMs: number): number {
    const now = performance.now();
    // A slow reply that held nothing but the proof must not call for another.
    // An idle partition gives its proof when it has news.
    const isExcused = (this.proof === 'just-given' && this.isBehind) || this.isIdle;
    const hasPaused = now - this.askedAt > pauseMs && this.lastCrc !== undefined && !isExcused;
    this.proof = hasPaused || this.proof === 'wanted' ? 'wanted' : 'needless';
    this.askedAt = now;
    this.isDue = false;
    return this.proof === 'wanted' ? this.offset - 1 : this.offset;
  }

  /** Notes a reply with records. False if they end a lull, and must come again with a proof. */
  takesNews(pauseMs: number, logStartOffset: number): boolean {
    const endsLull = this.isIdle && this.askedAt - this.lastDataAt > pauseMs;
    this.isIdle = false;
    if (this.proof === 'wanted') this.proof = 'just-given';
    else if (endsLull && this.lastCrc !== undefined && logStartOffset < this.offset) {
      this.proof = 'wanted';
      this.isBehind = true;
    }
    return this.proof !== 'wanted';
  }
}
