import { areEqual } from '../bytes/views.js';

/** Ids of names lie below this. Zero is no id. */
export const NAME_IDS = 8192;

const WORD = 4;
const MAX_LEAD_BYTES = 128;
const MAX_LEADS = 4096;
const MAX_FOLLOWERS = 6;
const CANDIDATE_BITS = 12;
const DISPLACE_EVERY = 7;
const MIXER = 0x9e3779b1 | 0;

/**
 * The exact bytes that lead to a member's value, such as `{"id":` or `, "ts":`. Producers repeat
 * themselves, so the scanner tries those that followed before, and reads a name only on a miss.
 */
export class Lead {
  // What the scanner made of the bytes. Places count from their start.
  length = 0;
  nameStart = 0;
  nameEnd = 0;
  nameTag = 0;
  id = 0;
  sketch = 0;
  /** The tag bits that it gives its object. */
  contents = 0;
  /** Stands before the first member of an object in this member's value. */
  opening: Lead | undefined = undefined;
  private next: Lead | undefined = undefined;
  private readonly others: Lead[] = [];
  // Four words, which may overlap, cover most leads with no loop.
  private readonly first: number = 0;
  private readonly second: number = 0;
  private readonly third: number = 0;
  private readonly last: number = 0;
  private readonly secondAt: number = 0;
  private readonly thirdAt: number = 0;
  private readonly words: DataView;

  /** With no bytes, it is only something to follow. */
  constructor(source?: DataView, start = 0, length = 0) {
    this.length = length;
    const words = (this.words = new DataView(new ArrayBuffer(length)));
    if (!source) return;
    for (let i = 0; i < length; i++) words.setUint8(i, source.getUint8(start + i));
    this.secondAt = Math.min(WORD, length - WORD);
    this.thirdAt = Math.min(2 * WORD, length - WORD);
    this.first = words.getInt32(0, true);
    this.second = words.getInt32(this.secondAt, true);
    this.third = words.getInt32(this.thirdAt, true);
    this.last = words.getInt32(length - WORD, true);
  }

  /** Which of the leads that have followed this one lies at `at`, if any. */
  followerAt(words: DataView, at: number, limit: number): Lead | undefined {
    if (((at + WORD) | 0) > limit) return undefined;
    const first = words.getInt32(at, true);
    const { next } = this;
    if (next === undefined || (next.first === first && next.goesOnAt(words, at, limit)))
      return next;
    const { others } = this;
    for (let i = 0; i < others.length; i++) {
      const lead = others[i]!;
      if (lead.first === first && lead.goesOnAt(words, at, limit)) return lead;
    }
    return undefined;
  }

  isAt(words: DataView, at: number, limit: number): boolean {
    return this.first === words.getInt32(at, true) && this.goesOnAt(words, at, limit);
  }

  addFollower(lead: Lead): void {
    if (!this.next) this.next = lead;
    else if (this.others.length + 1 < MAX_FOLLOWERS) this.others.push(lead);
  }

  private goesOnAt(words: DataView, at: number, limit: number): boolean {
    const { length } = this;
    const end = (at + length) | 0;
    if (end > limit) return false;
    const differences =
      (words.getInt32((at + this.secondAt) | 0, true) ^ this.second) |
      (words.getInt32((at + this.thirdAt) | 0, true) ^ this.third) |
      (words.getInt32((end - WORD) | 0, true) ^ this.last);
    if (differences !== 0) return false;
    return length <= 4 * WORD || areEqual(words, at, this.words, 0, length);
  }
}

/** The leads and names that a document has met more than once, up to a bound. */
export class Leads {
  /** Stands before the whole value. */
  readonly top = new Lead();
  /** Stands for a lead that is not kept, until the next one is read. */
  readonly unknown = new Lead();
  private readonly byHash = new Map<number, Lead>();
  /** The hashes of recent misses. A random name does not come again, and so takes no room. */
  private readonly candidates = new Int32Array(1 << CANDIDATE_BITS);
  /** By id, 1 for a name with no dot in it. */
  readonly dotless = new Uint8Array(NAME_IDS);
  private misses = 0;
  private readonly ids = new Map<string, number>();

  /** Of a name's unescaped bytes, as Latin-1. Zero once there are too many. */
  idOf(key: string): number {
    const { ids } = this;
    if (!ids.has(key) && ids.size + 1 < NAME_IDS) {
      ids.set(key, ids.size + 1);
      this.dotless[ids.size] = Number(!key.includes('.'));
    }
    return ids.get(key) ?? 0;
  }

  /** The lead with these bytes, or `unknown`. If it is new, its `nameEnd` is still zero. */
  find(words: DataView, start: number, end: number): Lead {
    const { byHash, candidates, unknown } = this;
    if (end - start > MAX_LEAD_BYTES) return unknown;
    let hash = words.getInt32(end - WORD, true);
    for (let at = start; at < end - WORD; at += WORD) {
      hash = Math.imul(hash ^ (hash >>> 15), MIXER) + words.getInt32(at, true);
    }
    hash = Math.imul(hash ^ (hash >>> 15), MIXER) >> 2;
    const known = byHash.get(hash);
    if (known) return known.isAt(words, start, end) ? known : unknown;

    const slot = (hash >> (30 - CANDIDATE_BITS)) & (candidates.length - 1);
    const isRepeat = candidates[slot] === hash;
    // Only some misses displace another, or two names with one slot would keep each other out.
    if (candidates[slot] === 0 || ++this.misses % DISPLACE_EVERY === 0) candidates[slot] = hash;
    if (!isRepeat || byHash.size === MAX_LEADS) return unknown;
    const lead = new Lead(words, start, end - start);
    byHash.set(hash, lead);
    return lead;
  }
}
