import { DOT } from './chars.js';
import type { JsonDocument } from './document.js';
import { ESCAPED, NON_ASCII } from './nodes.js';
import { jsonName, type JsonName, type JsonNode } from './view.js';

/** A name in a path, with a node that spells it for when the member has to be added. */
export interface NameSegment extends JsonName {
  readonly node: JsonNode;
  /** In capitals, if it matches a name in any case. */
  readonly capitals?: Buffer | undefined;
}
export type Segment = NameSegment | number;

export function nameSegment(json: JsonDocument, text: string, isInAnyCase = false): NameSegment {
  const { utf8, words, latin1 } = jsonName(text);
  const node = json.addName(text);
  const capitals = isInAnyCase ? Buffer.from(text.toUpperCase()) : undefined;
  return { text, utf8, words, latin1, id: json.idOf(node), lastIndex: 0, node, capitals };
}

/** Keeps something by a name's id, in an array with no holes. */
export function remember<Known>(byId: (Known | undefined)[], id: number, known: Known): void {
  while (byId.length < id) byId.push(undefined);
  byId[id] = known;
}

const AS_IT_IS = Uint8Array.from({ length: 256 }, (_, byte) => byte);
const CAPITALS = AS_IT_IS.map((byte) => (byte >= 0x61 && byte <= 0x7a ? byte - 0x20 : byte));
const CASED_BEYOND_ASCII = /(?![a-zA-Z])\p{Cased}/u;

/** Reads a member's name as names joined by dots, since `"a.b"` is a way to write `a`'s `b`. */
export class NameCursor {
  private bytes: Buffer = Buffer.alloc(0);
  private start = 0;
  private at = 0;
  private end = 0;
  private readonly letters: Uint8Array;
  /** The tag bits of a name whose bytes cannot be compared where they lie. */
  private readonly awkward: number;

  /** `segments` are all that it will be asked to take. */
  constructor(
    private readonly json: JsonDocument,
    segments: readonly Segment[],
  ) {
    const loose = segments.filter((one) => typeof one !== 'number').filter((one) => one.capitals);
    this.letters = loose.length > 0 ? CAPITALS : AS_IT_IS;
    this.awkward =
      ESCAPED | (loose.some(({ text }) => CASED_BEYOND_ASCII.test(text)) ? NON_ASCII : 0);
  }

  /** Valid until the next call on the document. */
  open(name: JsonNode): void {
    const { json } = this;
    if (json.tag(name) & this.awkward) return this.openCopy(name);
    const bytes = json.bytesOf(name);
    if (bytes !== this.bytes) this.bytes = bytes;
    this.at = this.start = json.start(name) + 1;
    this.end = json.end(name) - 1;
  }

  /** Moves past the segment, if it comes next. */
  take(segment: NameSegment): boolean {
    const { bytes, at, end, letters } = this;
    const wanted = segment.capitals ?? segment.utf8;
    const stop = at + wanted.length;
    if (stop !== end && (stop > end || bytes[stop] !== DOT)) return false;
    for (let i = at; i < stop; i++) if (letters[bytes[i]!] !== wanted[i - at]) return false;
    this.at = stop + 1;
    return true;
  }

  isDone(): boolean {
    return this.at > this.end;
  }

  /** The whole name, with `to` in place of `from`, which was just taken. */
  replacing(from: NameSegment, to: NameSegment): Buffer {
    const { bytes, start, at, end } = this;
    const before = bytes.subarray(start, at - 1 - from.utf8.length);
    return Buffer.concat([before, to.utf8, bytes.subarray(at - 1, end)]);
  }

  /** What has not been taken. */
  rest(): Buffer {
    return Buffer.from(this.bytes.subarray(this.at, this.end));
  }

  /** Of the text up to the next dot. */
  hash(): number {
    return hashToDot(this.bytes, this.at, this.end);
  }

  private openCopy(name: JsonNode): void {
    const { json } = this;
    this.bytes =
      this.awkward & NON_ASCII ? Buffer.from(json.text(name).toUpperCase()) : json.textBytes(name);
    this.at = this.start = 0;
    this.end = this.bytes.length;
  }
}

/** By FNV-1a, and the same in any case. */
function hashToDot(bytes: Buffer, start: number, end: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = start; at < end && bytes[at] !== DOT; at++) {
    hash = Math.imul(hash ^ (bytes[at]! | 0x20), 0x01000193);
  }
  return hash ^ (hash >>> 16);
}

/** Up to this many names are compared faster than one is hashed. */
const FEW = 4;

/** Finds what a step has for a member's name, in the same time however many names it lists. */
export class NameTable<Entry extends { readonly name: NameSegment }> {
  private readonly buckets: Entry[][];

  constructor(readonly entries: readonly Entry[]) {
    const size = entries.length <= FEW ? 1 : 2 ** Math.ceil(Math.log2(2 * entries.length));
    this.buckets = Array.from({ length: size }, () => []);
    for (const entry of entries.toSorted((a, b) => b.name.utf8.length - a.name.utf8.length)) {
      const bytes = entry.name.capitals ?? entry.name.utf8;
      this.buckets[hashToDot(bytes, 0, bytes.length) & (size - 1)]!.push(entry);
    }
  }

  /** The entry with the longest name that comes next. */
  take(cursor: NameCursor): Entry | undefined {
    const { buckets } = this;
    const bucket = buckets[buckets.length === 1 ? 0 : cursor.hash() & (buckets.length - 1)]!;
    for (let i = 0; i < bucket.length; i++) if (cursor.take(bucket[i]!.name)) return bucket[i];
    return undefined;
  }
}
