import { PenstockError } from '../errors.js';
import * as Limit from '../record-limits.js';
import { NO_VIEWS, viewsOf } from '../bytes/views.js';
import * as Char from './chars.js';
import * as Tag from './nodes.js';
import { Kind, type JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BACKSLASH, COLON, COMMA, CR, DOT, LF, MINUS, PLUS, QUOTE, SPACE, TAB, ZERO } = Char;
const { CLOSE_BRACE, CLOSE_BRACKET, LOWER_CASE, LOWER_E, OPEN_BRACE, OPEN_BRACKET } = Char;
const { BYTE_ORDER_MARK } = Char;
const { DOUBTFUL, ORDINARY_DEPTH, ESCAPED, FRACTIONAL, MULTILINE, NON_ASCII } = Tag;
const { Array: ARRAY, Number: NUMBER, Object: OBJECT, String: STRING } = Kind;
const { MAX_NESTING } = Limit;

const END_OF_INPUT = -1;
const SKETCH_BITS = 12;
const MIXER = 0x9e3779b1 | 0;
const SHORT_ESCAPES = new Uint8Array(128).map((_, byte) =>
  Number('"\\/bfnrt'.includes(String.fromCharCode(byte))),
);

// Four bytes are read at a time, as a little-endian word, so the first is the lowest.
const wordOf = (text: string): number => Buffer.from(text).readInt32LE();
const NULL = wordOf('null');
const TRUE = wordOf('true');
const FALS = wordOf('fals');
const TOP_BITS = 0x80808080 | 0;

// These two set the top bit of the first byte that ends a run, and of none before it.

/** A quote, a backslash or a control character. Flipping one bit puts the quote beside those. */
export function stringStops(word: number): number {
  const quotesAndControls = (word ^ 0x02020202) - 0x21212121;
  const backslashes = (word ^ 0x5c5c5c5c) - 0x01010101;
  return (quotesAndControls | backslashes) & ~word & TOP_BITS;
}

export function digitStops(word: number): number {
  return ((word - 0x30303030) | (word + 0x46464646)) & TOP_BITS;
}

export function firstStop(stops: number): number {
  return (31 - Math.clz32(stops & (0 - stops))) >> 3;
}

/**
 * Checks JSON's whole grammar in one pass over the bytes, and notes where each value is. A method
 * that reads a value is given its start, pushes its node and returns its end.
 */
export class Scanner {
  private bytes: Buffer = Buffer.alloc(0);
  /** A view of the bytes that were scanned last. */
  words = NO_VIEWS.words;
  /** The last place where a whole word can be read. */
  private lastWord = 0;
  private first = 0;
  private limit = 0;
  /** Tag bits that the innermost open container gets from what is in it. */
  private contents = 0;
  /** By the sketch of a name, the last object that had one like it. */
  private readonly sketches = new Int32Array(1 << SKETCH_BITS);
  private objects = 0;

  /** `place` is the tag bits that every node gets. */
  constructor(
    private readonly nodes: Tag.NodeTable,
    private readonly place: number,
  ) {}

  scan(bytes: Buffer, start: number, end: number): JsonNode {
    const after = this.scanFirst(bytes, start, end);
    if (after !== end && this.skipSpace(after) !== end) {
      throw this.expected('the end', this.skipSpace(after));
    }
    return this.nodes.pop();
  }

  /** Reads one value, whatever follows it. */
  scanFirst(bytes: Buffer, start: number, end: number): number {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.words = viewsOf(bytes).words;
    }
    this.first = start;
    this.limit = end;
    this.lastWord = end - 4;
    const first = this.byteAt(start) === OPEN_BRACE ? start : this.skipPreamble(start);
    return this.value(first, 0);
  }

  private skipPreamble(start: number): number {
    const hasMark = BYTE_ORDER_MARK.every((byte, i) => this.byteAt(start + i) === byte);
    return this.skipSpace(hasMark ? start + BYTE_ORDER_MARK.length : start);
  }

  private skipSpace(start: number): number {
    for (let at = start; ; at++) {
      const byte = this.byteAt(at);
      if (byte === LF || byte === CR) this.contents |= MULTILINE;
      else if (byte !== SPACE && byte !== TAB) return at;
    }
  }

  private value(at: number, depth: number): number {
    const byte = this.byteAt(at);
    if (byte === OPEN_BRACE) return this.container(at, OBJECT, depth + 1);
    if (byte === OPEN_BRACKET) return this.container(at, ARRAY, depth + 1);
    if (byte === QUOTE) return this.restOfString(at, at + 1);
    return startsNumber(byte) ? this.number(at) : this.literal(at);
  }

  /** Where nearly all the time goes, so plain strings and JSON with no spaces take no detour. */
  private container(start: number, kind: Kind, depth: number): number {
    if (depth > MAX_NESTING) throw Limit.tooDeep();
    const { nodes, words, lastWord, place, contents: outerContents } = this;
    const isObject = kind === OBJECT;
    const closer = isObject ? CLOSE_BRACE : CLOSE_BRACKET;
    const mark = nodes.open();
    const visit = (this.objects = (this.objects + 1) & 0x3fffffff);
    this.contents = depth <= ORDINARY_DEPTH ? 0 : DOUBTFUL;

    let at = start + 1;
    for (let isName = isObject; ; isName = isObject && !isName, at++) {
      let byte = this.byteAt(at);
      if (byte <= SPACE) byte = this.byteAt((at = this.skipSpace(at)));
      if (byte === QUOTE) {
        const end = endOfRun(words, at + 1, lastWord, TOP_BITS);
        const isPlain = this.byteAt(end) === QUOTE;
        if (isPlain) nodes.pushScalar(STRING | place, at, end + 1);
        const after = isPlain ? end + 1 : this.restOfString(at, end);
        if (isName) this.sketch(at, after, depth, visit);
        // A name with an escape may be another spelling of its neighbour's.
        if (isName && !isPlain && nodes.tag(nodes.size() - 1) & ESCAPED) this.contents |= DOUBTFUL;
        at = after;
      } else if (byte === closer && nodes.open() === mark) {
        break;
      } else if (isName) {
        throw this.expected('a name in double quotes', at);
      } else {
        at = startsNumber(byte) ? this.number(at) : this.value(at, depth);
      }

      byte = this.byteAt(at);
      if (byte <= SPACE) byte = this.byteAt((at = this.skipSpace(at)));
      if (byte === (isName ? COLON : COMMA)) continue;
      if (byte === closer && !isName) break;
      throw this.expectedSeparator(isName, closer, at);
    }

    const tag = kind | place | this.contents;
    this.contents |= outerContents;
    nodes.push(nodes.close(mark, tag, start, at + 1));
    return at + 1;
  }

  /** Most names of an object differ in their length, or in their first or last three bytes. */
  private sketch(start: number, end: number, depth: number, visit: number): void {
    const { words, sketches } = this;
    const length = end - start;
    const last = length < 4 ? words.getUint8(start + 1) : words.getInt32(end - 4, true);
    const ends = length < 4 ? last : Math.imul(words.getInt32(start, true), 31) + last;
    const slot = (Math.imul(ends + length, MIXER) >>> (32 - SKETCH_BITS)) ^ depth;
    if (sketches[slot]! >= visit) this.contents |= DOUBTFUL;
    sketches[slot] = visit;
  }

  /** The bytes before `from` are plain ASCII. */
  private restOfString(start: number, from: number): number {
    let tag = STRING | this.place;
    for (let at = from; ;) {
      const byte = this.byteAt(at);
      if (byte === QUOTE) {
        this.contents |= tag & (ESCAPED | NON_ASCII);
        this.nodes.pushScalar(tag, start, at + 1);
        return at + 1;
      } else if (byte === BACKSLASH) {
        tag |= ESCAPED;
        at = this.lastOfEscape(at + 1);
      } else if (byte >= 0x80) {
        tag |= NON_ASCII;
      } else if (byte < SPACE) {
        const isOver = byte === END_OF_INPUT;
        throw this.expected(
          isOver ? 'a closing quote' : 'an escape in place of a control character',
          at,
        );
      }
      at = endOfRun(this.words, at + 1, this.lastWord, tag & NON_ASCII ? 0 : TOP_BITS);
    }
  }

  private lastOfEscape(at: number): number {
    const letter = this.byteAt(at);
    if (letter !== Char.LOWER_U) {
      if (SHORT_ESCAPES[letter] === 1) return at;
      throw this.expected('a known escape', at);
    }
    for (let i = at + 1; i <= at + 4; i++) {
      if (Char.hexValue(this.byteAt(i)) < 0) throw this.expected('a hexadecimal digit', i);
    }
    return at + 4;
  }

  private number(start: number): number {
    let tag = NUMBER | this.place;
    let at = this.byteAt(start) === MINUS ? start + 1 : start;
    at = this.byteAt(at) === ZERO ? at + 1 : this.endOfDigits(at);
    let next = this.byteAt(at);
    if (next === DOT) {
      tag |= FRACTIONAL;
      next = this.byteAt((at = this.endOfDigits(at + 1)));
    }
    if ((next | LOWER_CASE) === LOWER_E) {
      tag |= FRACTIONAL;
      const sign = this.byteAt(++at);
      at = this.endOfDigits(sign === PLUS || sign === MINUS ? at + 1 : at);
    }
    this.nodes.pushScalar(tag, start, at);
    return at;
  }

  private endOfDigits(start: number): number {
    const { words, lastWord } = this;
    let at = start;
    let stops = 0;
    while (at <= lastWord && (stops = digitStops(words.getInt32(at, true))) === 0) at += 4;
    if (stops !== 0) at += firstStop(stops);
    else while (Char.isDigit(this.byteAt(at))) at++;
    if (at === start) throw this.expected('a digit', at);
    return at;
  }

  private literal(start: number): number {
    const word = start <= this.lastWord ? this.words.getInt32(start, true) : 0;
    const isFalse = word === FALS && this.byteAt(start + 4) === LOWER_E;
    if (!isFalse && word !== TRUE && word !== NULL) throw this.expected('a value', start);
    const kind = isFalse ? Kind.False : word === TRUE ? Kind.True : Kind.Null;
    const end = start + (isFalse ? 5 : 4);
    this.nodes.pushScalar(kind | this.place, start, end);
    return end;
  }

  private byteAt(at: number): number {
    return at < this.limit ? this.words.getUint8(at) : END_OF_INPUT;
  }

  private expectedSeparator(isAfterName: boolean, closer: number, at: number): PenstockError {
    return this.expected(isAfterName ? '":"' : `"," or "${String.fromCharCode(closer)}"`, at);
  }

  private expected(what: string, at: number): PenstockError {
    const where = at < this.limit ? `at byte ${at - this.first + 1}` : 'but the value ends';
    return new PenstockError('record.invalid-json', `Not valid JSON: expected ${what} ${where}`);
  }
}

function startsNumber(byte: number): boolean {
  return (byte - ZERO) >>> 0 < 10 || byte === MINUS;
}

/**
 * Skips the bytes of a string that need no thought, as far as whole words reach. With `alsoStops`
 * as TOP_BITS, a byte above 127 needs thought too.
 */
function endOfRun(words: DataView, start: number, lastWord: number, alsoStops: number): number {
  let at = start;
  for (; at <= lastWord; at += 4) {
    const word = words.getInt32(at, true);
    const stops = stringStops(word) | (word & alsoStops);
    if (stops !== 0) return at + firstStop(stops);
  }
  return at;
}
