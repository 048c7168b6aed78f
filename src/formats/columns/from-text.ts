import { isUtf8 } from 'node:buffer';
import { isRecordError, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { NO_VIEWS, viewsOf } from '../../base/bytes/views.js';
import * as Char from '../../base/json/chars.js';
import { JsonDocument } from '../../base/json/document.js';
import { stops } from '../../base/json/runs.js';
import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import { microsPerCount } from '../time/columns.js';
import { spellsDate } from '../time/epochs.js';
import type { TreeReader } from './from-tree.js';
import { Guess, Guesses, MemberGap, type JsonColumn } from './guesses.js';
import { cellsAllowed } from './limits.js';
import * as Numbers from './numbers.js';
import { refuseHalfCharacters } from './row.js';
import { putIsoTime, putNumber } from './scalars.js';
import type { Table, Vector } from './table.js';
import type { ScalarType, TimeType } from './types.js';
import { Way } from './ways.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, DOT, MINUS, QUOTE, SPACE, ZERO } = Char;
const { LOWER_CASE, LOWER_E, OPEN_BRACE, OPEN_BRACKET, isSpace } = Char;
const { digitStops, firstStop, stringStops } = stops;
const { POWERS_OF_TEN, SURE_DOUBLE_DIGITS, numeral } = Numbers;
const { Boolean: BOOLEAN, Count: COUNT, Double: DOUBLE, Int: INT, List: LIST, Long: LONG } = Way;
const { Number: NUMBER, String: STRING, Struct: STRUCT, Time: TIME } = Way;

const MISS = -1;
/** Just under 2 to the power of 63. */
const SURE_LONG = 9.2e18;
/** Words are read a little past the value in hand. */
const SLACK = 8;
/** A longer string is found first and then copied whole, which is faster. */
const SHORT_STRING = 512;
const TOP_BITS = 0x80808080 | 0;
const [NULL, TRUE, FALS] = ['null', 'true', 'fals'].map((text) => Buffer.from(text).readInt32LE());

const isAt = (guess: Guess, head: number, words: DataView, at: number, end: number): boolean => {
  const { length } = guess;
  if ((head & guess.mask) !== guess.head || at + length > end) return false;
  if (length <= 4) return true;
  if (words.getInt32(at + length - 4, true) !== guess.tail) return false;
  const { middle } = guess;
  for (let i = 0; i < middle.length; i++) {
    if (words.getInt32(at + 4 + 4 * i, true) !== middle[i]) return false;
  }
  return true;
};

/**
 * Reads JSON straight into a table, with no tree. Producers repeat themselves, so it guesses each
 * member from the one before. It takes only what is plainly right: an unusual value goes to the
 * scanner, and a record that it cannot take whole is left to the caller, who finds the reason.
 */
export class TextReader {
  private bytes: Buffer = Buffer.alloc(0);
  private views = NO_VIEWS;
  private words = NO_VIEWS.words;
  private end = 0;
  /** Has a top bit set if the record has a byte above 127. */
  private highBits = 0;
  private cells = 0;
  private objects = 0.5;
  private table: Table | undefined;
  private guesses!: Guesses;
  private readonly learnt = new WeakMap<Table, Guesses>();
  private readonly seen = new Guess();
  private readonly json = new JsonDocument();
  private readonly padded = new ByteWriter();

  constructor(private readonly tree: TreeReader) {}

  /** Appends a row, or returns false and leaves the caller to cut the table back. */
  read(table: Table, bytes: Buffer, start: number, end: number): boolean {
    if (end + SLACK > bytes.length) {
      const { padded } = this;
      padded.reset(KEPT_BUFFER_BYTES);
      padded.copy(bytes, start, end);
      return this.read(table, padded.reserve(SLACK), 0, end - start);
    }
    if (bytes !== this.bytes) this.turnToBytes(bytes);
    if (table !== this.table || this.guesses.isSpent) this.turnTo(table);
    this.end = end;
    this.highBits = this.cells = 0;
    const after = this.object(this.guesses.root, start, table.addRow());
    if (after !== end && (after === MISS || this.skipSpace(after) !== end)) return false;
    table.projection?.close();
    if (this.cells > 0 && this.cells > cellsAllowed(0) + end - start) return false;
    return (this.highBits & TOP_BITS) === 0 || isUtf8(this.views.range(start, end));
  }

  /** Lets go of the last bytes, and of memory that an outlier took. */
  trim(): void {
    this.turnToBytes(this.padded.buffer);
    this.json.trim();
  }

  private turnToBytes(bytes: Buffer): void {
    this.bytes = bytes;
    this.views = viewsOf(bytes);
    this.words = this.views.words;
  }

  private turnTo(table: Table): void {
    let guesses = this.learnt.get(table);
    if (!guesses || guesses.isSpent) this.learnt.set(table, (guesses = new Guesses(table)));
    this.table = table;
    this.guesses = guesses;
  }

  // Each of these is given the start of a value, and returns its end or MISS.

  private object(struct: JsonColumn, start: number, slot: number): number {
    const { words, end } = this;
    const visit = ++this.objects;
    let place: MemberGap | undefined = struct.inside;
    let at = start;
    do {
      if (at >= end) return MISS;
      const head = words.getInt32(at, true);
      let guess: Guess | undefined = place.first;
      while (guess !== undefined && !isAt(guess, head, words, at, end)) guess = guess.rival;
      guess ??= this.readLabel(struct, place, at, at === start);
      if (guess === undefined) return MISS;
      const { target, nameAt } = guess;
      const label = at;
      at += guess.length;
      place = guess.next;
      if (target !== undefined) {
        if (target.visit === visit) return MISS;
        target.visit = visit;
        if ((at = this.value(target, at, slot)) === MISS || at > end) return MISS;
      }
      if (nameAt > 0) this.table!.projection!.next().copy(this.bytes, label + nameAt, at);
    } while (place !== undefined);
    return at;
  }

  private value(target: JsonColumn, at: number, slot: number): number {
    const { way, vector } = target;
    const word = this.words.getInt32(at, true);
    const byte = word & 0xff;
    if (byte === QUOTE) {
      if (way === STRING) return this.string(vector, at, slot);
      if (way === TIME || way === COUNT) return this.time(vector, at, slot);
    } else if ((byte - ZERO) >>> 0 < 10 || byte === MINUS) {
      return this.number(target, at, slot);
    } else if (word === NULL) {
      return at + 4;
    } else if (way === STRUCT) {
      if (byte === OPEN_BRACE) return this.object(target, at, vector.add(slot));
    } else if (way === LIST) {
      if (byte === OPEN_BRACKET) return this.list(target, at, vector.add(slot));
    } else if (way === BOOLEAN) {
      const isFalse = word === FALS && this.bytes[at + 4] === LOWER_E;
      if (word !== TRUE && !isFalse) return this.unusual(vector, at, slot);
      vector.add(slot);
      vector.values.byte(isFalse ? 0 : 1);
      return at + (isFalse ? 5 : 4);
    }
    return this.unusual(vector, at, slot);
  }

  private list({ vector, element }: JsonColumn, start: number, slot: number): number {
    const entry = vector.entry!;
    let at = this.skipSpace(start + 1);
    if (this.bytes[at] === CLOSE_BRACKET) return at + 1;
    while (at < this.end) {
      this.cells += vector.leaves;
      if ((at = this.value(element!, at, entry.add(slot))) === MISS) break;
      const byte = this.bytes[(at = this.skipSpace(at))];
      if (byte !== COMMA) return byte === CLOSE_BRACKET ? at + 1 : MISS;
      at = this.skipSpace(at + 1);
    }
    return MISS;
  }

  /** Copies while it looks for the end. */
  private string(vector: Vector, start: number, slot: number): number {
    const { words } = this;
    vector.add(slot);
    const { values } = vector;
    values.reserve(SHORT_STRING + 2 * SLACK);
    const { length: mark, words: out } = values;
    const first = start + 1;
    const last = Math.min(this.end, first + SHORT_STRING);
    let highBits = 0;
    for (let at = first, to = mark + 4; at < last; at += 4, to += 4) {
      const word = words.getInt32(at, true);
      const stops = stringStops(word);
      out.setInt32(to, word, true);
      if (stops === 0) {
        highBits |= word;
        continue;
      }
      // What follows the record is no text, and must not cost it a check of its UTF-8.
      highBits |= word & (stops ^ (stops - 1));
      const stop = at + firstStop(stops);
      if (words.getUint8(stop) !== QUOTE) break;
      out.setInt32(mark, stop - first, true);
      values.length = mark + 4 + stop - first;
      this.highBits |= highBits;
      return stop + 1;
    }
    return this.retry(vector, start, slot);
  }

  private time(vector: Vector, start: number, slot: number): number {
    const { bytes, end } = this;
    let stop = start + 1;
    while (stop < end && bytes[stop] !== QUOTE) stop++;
    vector.add(slot);
    if (putIsoTime(bytes, start + 1, stop, vector.type as TimeType, vector.values)) return stop + 1;
    return this.retry(vector, start, slot);
  }

  private number(target: JsonColumn, start: number, slot: number): number {
    const { words, end } = this;
    const { way, vector } = target;
    const isNegative = words.getUint8(start) === MINUS;
    const first = isNegative ? start + 1 : start;
    let at = first;
    let value = 0;
    /** Its low 32 bits, which stay exact where the double does not. */
    let low = 0;
    let point = -1;
    let byte = 0;
    while (at < end) {
      // Up to four digits at a time: moved to the word's top, then pairs, then the pair of pairs.
      const word = words.getInt32(at, true);
      const stops = digitStops(word);
      const count = stops === 0 ? 4 : firstStop(stops);
      const digits = ((word & 0x0f0f0f0f) << (16 - 4 * count)) << (16 - 4 * count);
      const pairs = (Math.imul(digits, 2561) >>> 8) & 0x00ff00ff;
      const group = Math.imul(pairs, 6553601) >>> 16;
      value = value * POWERS_OF_TEN[count]! + group;
      low = (Math.imul(low, POWERS_OF_TEN[count]!) + group) | 0;
      at += count;
      if (stops === 0) continue;
      byte = (word >>> (8 * count)) & 0xff;
      if (byte !== DOT || point >= 0) break;
      point = at++;
    }
    const whole = (point < 0 ? at : point) - first;
    const fraction = point < 0 ? 0 : at - point - 1;
    const isPlain = whole === 1 || (whole > 1 && words.getUint8(first) !== ZERO);
    if (!isPlain || point === at - 1 || at >= end) return MISS;
    if ((byte | LOWER_CASE) === LOWER_E) return this.unusual(vector, start, slot);

    vector.add(slot);
    const { values } = vector;
    const signed = isNegative ? -value : value;
    if (way === LONG && point < 0 && value < SURE_LONG) {
      values.halves(signed, isNegative ? -low : low);
      return at;
    }
    if (whole + fraction <= SURE_DOUBLE_DIGITS) {
      if (way === DOUBLE) {
        // Both sides are exact, so this rounds once.
        values.double(signed / POWERS_OF_TEN[fraction]!);
        return at;
      } else if (point >= 0) {
        // Only the general rule knows whether `1.0` fits.
      } else if (way === INT && value < 2 ** 31) {
        values.int32(signed);
        return at;
      } else if (way === COUNT && !isNegative && value < target.countLimit) {
        if (spellsDate(this.bytes, start, at)) return this.retry(vector, start, slot);
        values.int64(value, target.factor, 0);
        return at;
      } else if (way === TIME && !spellsDate(this.bytes, start, at)) {
        const micros = microsPerCount(this.tree.times, signed, vector.type as ScalarType);
        if (micros === 0) return this.retry(vector, start, slot);
        values.int64(value, micros, 0);
        return at;
      }
    }
    const isNumeric = way === LONG || way === DOUBLE || way === NUMBER;
    const type = vector.type as ScalarType;
    if (isNumeric && putNumber(numeral.read(this.bytes, start, at), type, values)) return at;
    return this.retry(vector, start, slot);
  }

  /** For a value that was begun, and to which nothing was appended. */
  private retry(vector: Vector, start: number, slot: number): number {
    vector.count--;
    return this.unusual(vector, start, slot);
  }

  private unusual(vector: Vector, start: number, slot: number): number {
    const { json } = this;
    try {
      const node = this.scan(start);
      if (node === MISSING || !this.tree.readValue(vector, json, node, slot)) return MISS;
      return json.end(node);
    } catch (error) {
      if (isRecordError(error)) return MISS;
      throw error;
    }
  }

  /** MISSING if the value needs its whole record to be judged. */
  private scan(from: number): JsonNode {
    const { bytes, json } = this;
    const start = this.skipSpace(from);
    // The scanner would skip a byte-order mark.
    if (bytes[start]! >= 0x80) return MISSING;
    const node = json.parseFirst(bytes, start, this.end);
    if (json.kind(node) >= Kind.Array && !json.isOrdinary(node)) return MISSING;
    if (json.hasSurrogates()) refuseHalfCharacters(bytes, start, json.end(node));
    if (!json.isAscii()) this.highBits = TOP_BITS;
    return node;
  }

  /** Reads what lies before the next value, or up to the object's end. */
  private readLabel(
    struct: JsonColumn,
    place: MemberGap,
    start: number,
    isFirst: boolean,
  ): Guess | undefined {
    const { bytes, words, end, seen } = this;
    let at = this.skipSpace(start);
    const isOver = !isFirst && bytes[at] === CLOSE_BRACE;
    if (!isOver && bytes[at] !== (isFirst ? OPEN_BRACE : COMMA)) return undefined;
    if (!isOver) at = this.skipSpace(at + 1);
    seen.target = seen.next = undefined;
    seen.nameAt = 0;
    if (isOver || (isFirst && bytes[at] === CLOSE_BRACE)) {
      at++;
    } else {
      const name = at;
      if (bytes[at++] !== QUOTE) return undefined;
      let isPlain = true;
      for (; at < end && bytes[at] !== QUOTE; at++) {
        isPlain &&= bytes[at]! >= SPACE && bytes[at]! < 0x80 && bytes[at] !== Char.BACKSLASH;
      }
      if (at >= end || (!isPlain && !this.isName(name, at + 1))) return undefined;
      const field = struct.vector.fields!.lookUp(bytes, name, at + 1);
      if (this.isProjected(struct, field?.name.text, name, at + 1)) seen.nameAt = name - start;
      if (bytes[(at = this.skipSpace(at + 1))] !== COLON) return undefined;
      at = this.skipSpace(at + 1);
      seen.target = field && struct.member(field);
      // What opens an object must never be taken for what follows a member, or the reverse.
      seen.next = seen.target?.after ?? (isFirst ? new MemberGap() : place);
      if (!field && (at = struct.vector.table.isClosed ? MISS : this.empty(at)) === MISS) {
        return undefined;
      }
    }
    seen.length = at - start;
    return at > end ? undefined : this.guesses.learn(place, seen, words, start);
  }

  private isProjected(
    { vector }: JsonColumn,
    name: string | undefined,
    start: number,
    end: number,
  ): boolean {
    const projection = vector.parent ? undefined : vector.table.projection;
    if (!projection) return false;
    return projection.wants(
      name ?? (JSON.parse(this.bytes.toString('utf8', start, end)) as string),
    );
  }

  private isName(start: number, end: number): boolean {
    try {
      return this.json.end(this.scan(start)) === end && isUtf8(this.bytes.subarray(start, end));
    } catch (error) {
      if (isRecordError(error)) return false;
      throw error;
    }
  }

  /** A value that tells no type, and so needs no column. */
  private empty(at: number): number {
    if (this.words.getInt32(at, true) === NULL) return at + 4;
    const byte = this.bytes[at]!;
    const isEmpty =
      (byte === OPEN_BRACE || byte === OPEN_BRACKET) && this.bytes[at + 1] === byte + 2;
    return isEmpty && !this.table!.isGrowing ? at + 2 : MISS;
  }

  private skipSpace(start: number): number {
    let at = start;
    while (at < this.end && isSpace(this.bytes[at]!)) at++;
    return at;
  }
}
