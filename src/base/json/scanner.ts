import { PenstockError } from '../errors.js';
import * as Limit from '../record-limits.js';
import { ByteWriter } from '../bytes/byte-writer.js';
import { NO_VIEWS, viewsOf } from '../bytes/views.js';
import * as Char from './chars.js';
import { Lead, type Leads } from './leads.js';
import * as Tag from './nodes.js';
import * as Run from './runs.js';
import { writeUnescaped } from './strings.js';
import { Kind, type JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BACKSLASH, COLON, COMMA, CR, DOT, LF, MINUS, PLUS, QUOTE, SPACE, TAB, ZERO } = Char;
const { CLOSE_BRACE, CLOSE_BRACKET, LOWER_CASE, LOWER_E, OPEN_BRACE, OPEN_BRACKET } = Char;
const { BYTE_ORDER_MARK, isDigit } = Char;
const { DOUBTFUL, ORDINARY_DEPTH, ESCAPED, FRACTIONAL, MULTILINE, NON_ASCII } = Tag;
const { Array: ARRAY, Number: NUMBER, Object: OBJECT, String: STRING } = Kind;
const { MAX_NESTING } = Limit;

const { TOP_BITS, endOfDigitRun, endOfPlainRun, endOfRun } = Run;

const LOWER_D = 0x64;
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

const byteIn = (words: DataView, at: number, limit: number): number =>
  at < limit ? words.getUint8(at) : END_OF_INPUT;

/**
 * Checks JSON's whole grammar in one pass over the bytes, and notes where each value is. A method
 * that reads a value is given its start and returns its end. One for a scalar leaves its `tag`.
 */
export class Scanner {
  private bytes: Buffer = Buffer.alloc(0);
  /** Views of the bytes that were scanned last. */
  views = NO_VIEWS;
  words = NO_VIEWS.words;
  /** Raised by an escape that may be half of a character. */
  hasSurrogates = false;
  /** The last place in the value where two whole words can be read. They may reach past it. */
  private lastPair = 0;
  private first = 0;
  private limit = 0;
  /** Tag bits that the innermost open container gets from what is in it. */
  private contents = 0;
  /** By the sketch of a name, the last object that had one like it. */
  private readonly sketches = new Int32Array(1 << SKETCH_BITS);
  private objects = 0;
  /** Of the scalar that was read last. */
  private tag = 0;

  /** `place` is the tag bits that every node gets. */
  constructor(
    private readonly nodes: Tag.NodeTable,
    private readonly leads: Leads,
    private readonly place: number,
  ) {}

  scan(bytes: Buffer, start: number, end: number): JsonNode {
    const node = this.scanFirst(bytes, start, end);
    const after = this.nodes.end(node);
    if (after !== end && this.skipSpace(after) !== end) {
      throw this.expected('the end', this.skipSpace(after));
    }
    return node;
  }

  /** Reads one value, whatever follows it. It may leave nodes pushed, for the caller to abandon. */
  scanFirst(bytes: Buffer, start: number, end: number): JsonNode {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.views = viewsOf(bytes);
      this.words = this.views.words;
    }
    this.first = start;
    this.limit = end;
    this.lastPair = Math.min(end - 1, this.views.length - 8);
    const first = this.byteAt(start) === OPEN_BRACE ? start : this.skipPreamble(start);
    this.value(first, 0, this.leads.top);
    return this.nodes.size() - 1;
  }

  /** The bytes that it was given last. */
  scanned(): Uint8Array {
    return this.views.range(this.first, this.limit);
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

  /** `lead` is that of the member whose value this is, or is in. */
  private value(at: number, depth: number, lead: Lead): number {
    const byte = this.byteAt(at);
    if (byte === OPEN_BRACE) return this.object(at, depth + 1, lead);
    if (byte === OPEN_BRACKET) return this.array(at, depth + 1, lead);
    const end = this.scalar(this.words, at, this.limit, byte);
    this.nodes.add(this.tag | this.place, at, end);
    return end;
  }

  private array(start: number, depth: number, lead: Lead): number {
    const mark = this.nodes.open();
    const first = this.nodes.size();
    const outerContents = this.enter(depth);
    let at = this.skipSpace(start + 1);
    for (let isOver = this.byteAt(at) === CLOSE_BRACKET; !isOver;) {
      at = this.skipSpace(this.value(at, depth, lead));
      const byte = this.byteAt(at);
      isOver = byte === CLOSE_BRACKET;
      if (byte === COMMA) at = this.skipSpace(at + 1);
      else if (!isOver) throw this.expected('"," or "]"', at);
    }
    return this.leave(mark, first, ARRAY, start, at + 1, outerContents);
  }

  /** Where nearly all the time goes. Bytes that were a lead here before need no second reading. */
  private object(start: number, depth: number, outer: Lead): number {
    const { nodes, words, sketches } = this;
    const mark = nodes.open();
    const first = nodes.size();
    const outerContents = this.enter(depth);
    const visit = (this.objects = (this.objects + 1) & 0x3fffffff);
    // With `| 0`, V8 keeps these untagged and checks no sum for overflow.
    const limit = this.limit | 0;
    const place = this.place | 0;
    const level = depth | 0;
    let contents = 0;
    let last = (outer.opening ??= new Lead());
    let at = start | 0;
    do {
      let lead = last.followerAt(words, at, limit);
      if (lead === undefined) {
        const next = this.skipSpace(at === start ? at + 1 : at);
        if (this.byteAt(next) === CLOSE_BRACE) {
          at = next | 0;
          break;
        }
        lead = this.readLead(at, at === start, last);
      }
      last = lead;
      contents |= lead.contents;
      const sketch = lead.sketch ^ level;
      if (sketches[sketch]! >= visit) contents |= DOUBTFUL;
      sketches[sketch] = visit;

      const { id } = lead;
      const nameTag = lead.nameTag | place;
      const name = (at + lead.nameStart) | 0;
      const nameEnd = (at + lead.nameEnd) | 0;
      let value = (at + lead.length) | 0;
      let byte = byteIn(words, value, limit);
      if (byte <= SPACE) byte = this.byteAt((value = this.skipSpace(value) | 0)) | 0;
      if ((byte | LOWER_CASE) === OPEN_BRACE) {
        nodes.add(nameTag, name, nameEnd, id);
        at = this.value(value, depth, lead) | 0;
      } else {
        at = this.scalar(words, value, limit, byte) | 0;
        nodes.addPair(nameTag, name, nameEnd, id, this.tag | place, value, at);
      }
    } while (byteIn(words, at, limit) !== CLOSE_BRACE);
    this.contents |= contents;
    return this.leave(mark, first, OBJECT, start, at + 1, outerContents);
  }

  /** Returns the contents of the container around the new one. */
  private enter(depth: number): number {
    if (depth > MAX_NESTING) throw Limit.tooDeep();
    const { contents } = this;
    this.contents = depth <= ORDINARY_DEPTH ? 0 : DOUBTFUL;
    return contents;
  }

  private leave(
    mark: number,
    first: JsonNode,
    kind: Kind,
    start: number,
    end: number,
    outer: number,
  ): number {
    const { contents } = this;
    this.contents = contents | outer;
    this.nodes.closeScanned(mark, first, kind | this.place | contents, start, end);
    return end;
  }

  /** Reads from an object's brace, or the end of a value in it, to the next colon and its space. */
  private readLead(start: number, isFirst: boolean, last: Lead): Lead {
    const { leads, contents } = this;
    this.contents = 0;
    const joint = this.skipSpace(start);
    if (!isFirst && this.byteAt(joint) !== COMMA) throw this.expected('"," or "}"', joint);
    const nameStart = this.skipSpace(joint + 1);
    if (this.byteAt(nameStart) !== QUOTE) throw this.expected('a name in double quotes', nameStart);
    const nameEnd = this.string(this.words, nameStart, this.limit);
    const colon = this.skipSpace(nameEnd);
    if (this.byteAt(colon) !== COLON) throw this.expected('":"', colon);
    const end = colon + (this.byteAt(colon + 1) === SPACE ? 2 : 1);
    // A name with an escape may be another spelling of its neighbour's.
    if (this.contents & ESCAPED) this.contents |= DOUBTFUL;

    // A hit would not tell of a surrogate.
    const isKept = !(this.contents & ESCAPED && this.hasSurrogates);
    const lead = isKept ? leads.find(this.words, start, end) : leads.unknown;
    const isKnown = lead !== leads.unknown;
    if (!isKnown || lead.nameEnd === 0) {
      lead.length = end - start;
      lead.nameStart = nameStart - start;
      lead.nameEnd = nameEnd - start;
      lead.nameTag = this.tag;
      lead.sketch = sketchOf(this.words, nameStart, nameEnd);
      lead.contents = this.contents;
      if (isKnown) lead.id = leads.idOf(unescaped(this.bytes, nameStart + 1, nameEnd - 1));
    }
    if (isKnown && last !== leads.unknown) last.addFollower(lead);
    this.contents |= contents;
    return lead;
  }

  private scalar(words: DataView, start: number, limit: number, byte: number): number {
    if (byte === QUOTE) return this.string(words, start, limit);
    return (byte - ZERO) >>> 0 < 10 || byte === MINUS
      ? this.number(words, start, limit, byte)
      : this.literal(start) | 0;
  }

  private string(words: DataView, start: number, limit: number): number {
    const end = endOfPlainRun(words, (start + 1) | 0, this.lastPair);
    if (byteIn(words, end, limit) !== QUOTE) return this.restOfString(Math.min(end, limit)) | 0;
    this.tag = STRING;
    return (end + 1) | 0;
  }

  /** The bytes before `from` are plain ASCII. */
  private restOfString(from: number): number {
    let tag: number = STRING;
    for (let at = from; ;) {
      const byte = this.byteAt(at);
      if (byte === QUOTE) {
        this.contents |= tag & (ESCAPED | NON_ASCII);
        this.tag = tag;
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
      at = endOfRun(this.words, at + 1, this.limit - 4, tag & NON_ASCII ? 0 : TOP_BITS);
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
    if ((this.byteAt(at + 1) | LOWER_CASE) === LOWER_D) this.hasSurrogates = true;
    return at + 4;
  }

  private number(words: DataView, start: number, limit: number, byte: number): number {
    // Most are whole and above zero, and have ended before the value does.
    const end = byte > ZERO ? endOfDigitRun(words, start, this.lastPair) : limit;
    const next = byteIn(words, end, limit);
    if (next !== COMMA && next !== CLOSE_BRACE)
      return this.anyNumber(start, end < limit ? end : start) | 0;
    this.tag = NUMBER;
    return end;
  }

  /** The bytes before `from` are digits, and the first is no zero. */
  private anyNumber(start: number, from: number): number {
    let end = from;
    if (from === start) {
      const first = this.byteAt(start) === MINUS ? start + 1 : start;
      end = this.byteAt(first) === ZERO ? first + 1 : this.endOfDigits(first);
    } else {
      while (isDigit(this.byteAt(end))) end++;
    }
    const next = this.byteAt(end);
    if (next === DOT || (next | LOWER_CASE) === LOWER_E) return this.restOfNumber(end);
    this.tag = NUMBER;
    return end;
  }

  private restOfNumber(from: number): number {
    this.tag = NUMBER | FRACTIONAL;
    const at = this.byteAt(from) === DOT ? this.endOfDigits(from + 1) : from;
    if ((this.byteAt(at) | LOWER_CASE) !== LOWER_E) return at;
    const sign = this.byteAt(at + 1);
    return this.endOfDigits(sign === PLUS || sign === MINUS ? at + 2 : at + 1);
  }

  private endOfDigits(start: number): number {
    const lastWord = this.limit - 4;
    let at = endOfDigitRun(this.words, start, lastWord);
    if (at > lastWord) while (isDigit(this.byteAt(at))) at++;
    if (at === start) throw this.expected('a digit', at);
    return at;
  }

  private literal(start: number): number {
    const word = start + 4 <= this.limit ? this.words.getInt32(start, true) : 0;
    const isFalse = word === FALS && this.byteAt(start + 4) === LOWER_E;
    if (!isFalse && word !== TRUE && word !== NULL) throw this.expected('a value', start);
    this.tag = isFalse ? Kind.False : word === TRUE ? Kind.True : Kind.Null;
    return start + (isFalse ? 5 : 4);
  }

  private byteAt(at: number): number {
    return byteIn(this.words, at, this.limit);
  }

  private expected(what: string, at: number): PenstockError {
    const where = at < this.limit ? `at byte ${at - this.first + 1}` : 'but the value ends';
    return new PenstockError('record.invalid-json', `Not valid JSON: expected ${what} ${where}`);
  }
}

/** Most names of an object differ in their length, or in their first or last three bytes. */
function sketchOf(words: DataView, start: number, end: number): number {
  const length = end - start;
  const last = length < 4 ? words.getUint8(start + 1) : words.getInt32(end - 4, true);
  const ends = length < 4 ? last : Math.imul(words.getInt32(start, true), 31) + last;
  return Math.imul(ends + length, MIXER) >>> (32 - SKETCH_BITS);
}

function unescaped(bytes: Buffer, start: number, end: number): string {
  const text = new ByteWriter(end - start);
  writeUnescaped(bytes, start, end, text);
  return text.view().toString('latin1');
}
