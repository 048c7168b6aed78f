import type { TopicPartition } from '../../base/partition.js';
import { conceal } from '../../base/secrets.js';
import type { ErrorCode } from '../../base/errors.js';
import type { Envelope } from '../../formats/envelope/parse.js';
import { patternOf, shortened, withoutData } from '../../worker/dead-letters/reason.js';

/** A module may word each failure anew. Past so many, letters are told apart by code alone. */
const MAX_KINDS = 1000;

/** Letters whose reasons differ only in the values that they quote. All but `count` is the newest's. */
export interface AlikeLetters extends TopicPartition {
  count: number;
  code: string;
  reason: string;
  offset: number;
  storedAt: number;
  /** Set if their reasons may have nothing in common. */
  isMixed?: true;
}

export class ReasonTally {
  private readonly kinds = new Map<string, AlikeLetters>();

  /** @param hidesValues The pipeline has a `mask` or a `hash`. */
  constructor(private readonly hidesValues: boolean) {}

  add(letter: Envelope, storedAt: number): void {
    const { topic, partition, offset, code = '', holds } = letter;
    const message = letter.reason ?? '';
    // Under `errors.keepOriginals`, or from before the mask, a reason is in clear.
    const isSafe = !this.hidesValues || holds === 'masked' || holds === 'position';
    const reason = shortened(isSafe ? message : withoutData({ code: code as ErrorCode, message }));
    const own = `${code} ${patternOf(reason)}`;
    const isMixed = this.kinds.size >= MAX_KINDS && !this.kinds.has(own);
    const key = isMixed ? code : own;
    const known = this.kinds.get(key);
    const count = (known?.count ?? 0) + 1;
    if (known && known.storedAt > storedAt) return void (known.count = count);
    const kind: AlikeLetters = { count, code, reason, topic, partition, offset, storedAt };
    this.kinds.set(key, isMixed ? { ...kind, isMixed } : kind);
  }

  commonestFirst(): AlikeLetters[] {
    return [...this.kinds.values()]
      .map((kind) => ({ ...kind, reason: conceal(kind.reason) }))
      .sort((a, b) => b.count - a.count || a.reason.localeCompare(b.reason, 'en'));
  }
}
