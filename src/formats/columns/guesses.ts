import type { NamedField } from './fields.js';
import type { Table, Vector } from './table.js';
import { sureCountDigits } from './times.js';
import { digitsOf } from './scalars.js';
import { UNIT_DIGITS } from './types.js';

/** Several kinds of record, from several producers. */
const MAX_RIVALS = 6;
/** A full place takes a new guess only this seldom, so that random names cost little. */
const MISSES_TO_REPLACE = 64;
export const MAX_LABEL_BYTES = 256;
const SPARE_GUESSES = 1024;

/** A point between the members of an object, and what has been seen to come next. */
export class MemberGap {
  first: Guess | undefined = undefined;
  count = 0;
  misses = 0;
}

/** A vector, with what reading its values from JSON needs at hand. */
export class JsonColumn {
  readonly way: number;
  /** Turns a timestamp's count into the column's unit. */
  readonly factor: number = 1;
  /** A count below this is sure to fit. */
  readonly countLimit: number = 0;
  readonly after = new MemberGap();
  readonly inside = new MemberGap();
  readonly element: JsonColumn | undefined;
  /** The object in which it was last met. */
  visit = 0.5;
  private readonly members: JsonColumn[] = [];

  constructor(readonly vector: Vector) {
    const { type } = vector;
    this.way = vector.way;
    this.element = type.kind === 'list' ? new JsonColumn(vector.element) : undefined;
    if (type.kind === 'timestamp' && type.unit) {
      this.factor = 10 ** (digitsOf(type) - UNIT_DIGITS[type.unit]);
      this.countLimit = 10 ** sureCountDigits(type);
    }
  }

  member({ index, value }: NamedField<Vector>): JsonColumn {
    return (this.members[index] ??= new JsonColumn(value));
  }
}

/** The exact bytes that led from one value of an object to the next, such as `, "ts": `. */
export class Guess {
  length = 0;
  /** Its first and last four bytes. `mask` picks those of the first that count. */
  head = 0;
  mask = -1;
  tail = 0;
  middle: number[] = [];
  /** Undefined for a member that has no column and an empty value, and for the object's end. */
  target: JsonColumn | undefined = undefined;
  /** Undefined at the object's end. */
  next: MemberGap | undefined = undefined;
  rival: Guess | undefined = undefined;
  /** For a member that goes into the projection, where its name begins. Else 0. */
  nameAt = 0;
}

/** What has been learnt of the JSON that fills one table. */
export class Guesses {
  readonly root: JsonColumn;
  private left: number;

  constructor(table: Table) {
    this.root = new JsonColumn(table.root);
    this.left = table.size * MAX_RIVALS + SPARE_GUESSES;
  }

  /** True once it has learnt so much that it should start afresh. */
  get isSpent(): boolean {
    return this.left <= 0;
  }

  /** Remembers `seen`, whose bytes are at `start`, if there is room. Returns what to go on with. */
  learn(place: MemberGap, seen: Guess, words: DataView, start: number): Guess {
    const { length } = seen;
    if (length > MAX_LABEL_BYTES) return seen;
    if (place.count === MAX_RIVALS) {
      if (++place.misses % MISSES_TO_REPLACE !== 0) return seen;
      place.first = place.first!.rival;
      place.count--;
    }
    const guess = new Guess();
    guess.length = length;
    guess.target = seen.target;
    guess.nameAt = seen.nameAt;
    guess.next = seen.next && (seen.target?.after ?? new MemberGap());
    guess.mask = length < 4 ? (1 << (8 * length)) - 1 : -1;
    guess.head = words.getInt32(start, true) & guess.mask;
    if (length > 4) guess.tail = words.getInt32(start + length - 4, true);
    for (let at = 4; at < length - 4; at += 4) guess.middle.push(words.getInt32(start + at, true));

    let last = place.first;
    while (last?.rival) last = last.rival;
    if (last) last.rival = guess;
    else place.first = guess;
    place.count++;
    this.left--;
    return guess;
  }
}
