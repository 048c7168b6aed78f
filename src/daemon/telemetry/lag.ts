import { SECOND } from '../../base/units.js';

/** An age is right to this fraction of itself, so a day's outage takes a few hundred marks. */
const PRECISION = 1 / 64;

const MIN_LATENESS_SECONDS = 5;

/** A commit is late when it overruns its checkpoint by half, and by 5 s or more. */
export function isLate(ageSeconds: number, checkpointMs: number): boolean {
  const due = checkpointMs / SECOND;
  return ageSeconds > due + Math.max(due / 2, MIN_LATENESS_SECONDS);
}

/** Offsets that wait for something, and since when. */
export class Backlog {
  /** Offsets below `end`, and past the mark before, have waited since `at`. */
  private readonly marks: { end: number; at: number }[] = [];
  private done = 0;

  /** Undefined if nothing waits. */
  get since(): number | undefined {
    return this.marks[0]?.at;
  }

  ageSeconds(now: number): number {
    return Math.max(0, now - (this.since ?? now)) / SECOND;
  }

  grewTo(end: number, at: number): void {
    const last = this.marks.at(-1);
    if (end <= (last?.end ?? this.done)) return;
    const spacing = Math.max(SECOND, (at - (this.since ?? at)) * PRECISION);
    if (last && at - last.at < spacing) last.end = end;
    else this.marks.push({ end, at });
  }

  doneTo(offset: number): void {
    this.done = offset;
    while ((this.marks[0]?.end ?? Infinity) <= offset) this.marks.shift();
  }

  restartAt(offset: number): void {
    this.marks.length = 0;
    this.done = offset;
  }
}

/**
 * How far one partition is behind. A record's wait counts from when the daemon first saw an end
 * past it, so it grows while nothing is fetched, and producers' clocks play no part. Only records
 * that were there before the daemon are dated by their timestamps.
 */
export class PartitionLag {
  first: number | undefined;
  end: number | undefined;
  /** Everything before this has reached the sink. */
  handed: number | undefined;
  /** Everything before this is visible. */
  stored: number | undefined;
  lastCommitAt: number | undefined;
  /** Offsets that this run has brought to the sink. */
  readRecords = 0;

  /** From the source to the sink, and from the sink to a commit. */
  readonly unread = new Backlog();
  readonly uncommitted = new Backlog();
  private readonly unstored = new Backlog();
  private readonly inherited = new Backlog();
  private inheritedEnd: number | undefined;
  private inheritedSince: number | undefined;

  /** Offsets from `until` on are not this run's to store. */
  constructor(readonly until: number) {}

  get records(): number {
    return this.offsetsAfter(this.stored);
  }

  get unreadRecords(): number {
    return this.offsetsAfter(this.handed);
  }

  get headroomRecords(): number | undefined {
    const { first, stored } = this;
    return first === undefined || stored === undefined ? undefined : Math.max(0, stored - first);
  }

  seconds(now: number): number {
    if (this.records === 0) return 0;
    const isInherited = (this.stored ?? 0) < (this.inheritedEnd ?? 0);
    const since = (isInherited ? this.inheritedSince : undefined) ?? now;
    return Math.max(this.unstored.ageSeconds(now), (now - since) / SECOND);
  }

  /** How long records have waited with no commit at all. */
  commitAgeSeconds(now: number): number {
    if (this.records === 0) return 0;
    const sinceCommit = (now - (this.lastCommitAt ?? -Infinity)) / SECOND;
    return Math.max(0, Math.min(sinceCommit, this.unstored.ageSeconds(now)));
  }

  /** Reading starts at `offset`. What the sink held is dropped, but has waited all the same. */
  resumeAt(offset: number, now: number): void {
    if (offset < (this.stored ?? 0)) {
      // After a seek backwards, the topic itself may be another.
      this.unstored.restartAt(offset);
      this.inherited.restartAt(offset);
      this.unread.restartAt(offset);
      this.uncommitted.restartAt(offset);
      this.end = this.inheritedEnd = this.inheritedSince = undefined;
    }
    this.handed = offset;
    this.unread.doneTo(offset);
    this.storedTo(offset);
    if (this.end !== undefined) this.sawEnd(this.end, now);
  }

  sawExtent({ first, end }: { first: number; end: number }, now: number): void {
    this.first = first;
    this.sawEnd(end, now);
  }

  sawEnd(offset: number, now: number): void {
    if (!Number.isFinite(offset)) return;
    this.end = Math.max(this.end ?? 0, Math.min(offset, this.until));
    this.inheritedEnd ??= this.end;
    this.unread.grewTo(this.end, now);
    this.unstored.grewTo(this.end, now);
  }

  /** A chunk that ends at `to` has arrived. `timestamp` is its first batch's, and may be -1. */
  fetched(to: number, timestamp: number, now: number): void {
    this.sawEnd(to, now);
    if (timestamp <= 0 || (this.stored ?? 0) >= (this.inheritedEnd ?? 0)) return;
    this.inherited.grewTo(to, timestamp);
    this.inheritedSince = this.inherited.since;
  }

  handedTo(offset: number, now: number): void {
    this.readRecords += offset - (this.handed ?? offset);
    this.handed = offset;
    this.unread.doneTo(offset);
    this.uncommitted.grewTo(offset, now);
  }

  committedTo(offset: number, now: number): void {
    this.lastCommitAt = now;
    this.storedTo(offset);
  }

  private storedTo(offset: number): void {
    this.stored = offset;
    for (const backlog of [this.uncommitted, this.unstored, this.inherited]) {
      backlog.doneTo(offset);
    }
    // Until the next chunk arrives, the last one's time is the best that is known.
    this.inheritedSince = this.inherited.since ?? this.inheritedSince;
  }

  private offsetsAfter(offset: number | undefined): number {
    return Math.max(0, (this.end ?? 0) - (offset ?? this.first ?? Infinity));
  }
}
