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
const { BYTE_ORDER_MARK } = Char;
const { DOUBTFUL, ORDINARY_DEPTH, ESCAPED, FRACTIONAL, MULTILINE, NON_ASCII } = Tag;
const { Array: ARRAY, Number: NUMBER, Object: OBJECT, String: STRING } = Kind;
const { MAX_NESTING } = Limit;

const { TOP_BITS, endOfDigitRun, endOfRun } = Run;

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
  /** The last place where a whole word can be read. */
  private lastWord = 0;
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
      this.views = viewsOf(bytes);
      this.words = this.views.words;
    }
    this.first = start;
    this.limit = end;
    this.lastWord = end - 4;
    const first = this.byteAt(start) === OPEN_BRACE ? start : this.skipPreamble(start);
    return this.value(first, 0, this.leads.top);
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
    const end = this.scalar(at, byte);
    this.nodes.pushScalar(this.tag | this.place, at, end);
    return end;
  }

  private array(start: number, depth: number, lead: Lead): number {
    const mark = this.nodes.open();
    const outerContents = this.enter(depth);
    let at = this.skipSpace(start + 1);
    for (let isOver = this.byteAt(at) === CLOSE_BRACKET; !isOver;) {
      at = this.skipSpace(this.value(at, depth, lead));
      const byte = this.byteAt(at);
      isOver = byte === CLOSE_BRACKET;
      if (byte === COMMA) at = this.skipSpace(at + 1);
      else if (!isOver) throw this.expected('"," or "]"', at);
    }
    return this.leave(mark, ARRAY, start, at + 1, outerContents);
  }

  /** Where nearly all the time goes. Bytes that were a lead here before need no second reading. */
  private object(start: number, depth: number, outer: Lead): number {
    const { nodes, words, limit, place, sketches } = this;
    const mark = nodes.open();
    const outerContents = this.enter(depth);
    const visit = (this.objects = (this.objects + 1) & 0x3fffffff);
    let contents = 0;
    let last = (outer.opening ??= new Lead());
    let at = start;
    do {
      let lead = last.followerAt(words, at, limit);
      if (lead === undefined) {
        const next = this.skipSpace(at === start ? at + 1 : at);
        if (this.byteAt(next) === CLOSE_BRACE) {
          at = next;
          break;
        }
        lead = this.readLead(at, at === start, last);
      }
      last = lead;
      contents |= lead.contents;
      const sketch = lead.sketch ^ depth;
      if (sketches[sketch]! >= visit) contents |= DOUBTFUL;
      sketches[sketch] = visit;

      const name = at + lead.nameStart;
      const nameEnd = at + lead.nameEnd;
      let value = at + lead.length;
      let byte = this.byteAt(value);
      if (byte <= SPACE) byte = this.byteAt((value = this.skipSpace(value)));
      if ((byte | LOWER_CASE) === OPEN_BRACE) {
        nodes.pushName(lead.nameTag | place, name, nameEnd, lead.id);
        at = this.value(value, depth, lead);
      } else {
        at = this.scalar(value, byte);
        nodes.pushPair(lead.nameTag | place, name, nameEnd, lead.id, this.tag | place, value, at);
      }
    } while (this.byteAt(at) !== CLOSE_BRACE);
    this.contents |= contents;
    return this.leave(mark, OBJECT, start, at + 1, outerContents);
  }

  /** Returns the contents of the container around the new one. */
  private enter(depth: number): number {
    if (depth > MAX_NESTING) throw Limit.tooDeep();
    const { contents } = this;
    this.contents = depth <= ORDINARY_DEPTH ? 0 : DOUBTFUL;
    return contents;
  }

  private leave(mark: number, kind: Kind, start: number, end: number, outer: number): number {
    const { nodes, contents } = this;
    this.contents = contents | outer;
    nodes.push(nodes.close(mark, kind | this.place | contents, start, end));
    return end;
  }

  /** Reads from an object's brace, or the end of a value in it, to the next colon. */
  private readLead(start: number, isFirst: boolean, last: Lead): Lead {
    const { leads, contents } = this;
    this.contents = 0;
    const joint = this.skipSpace(start);
    if (!isFirst && this.byteAt(joint) !== COMMA) throw this.expected('"," or "}"', joint);
    const nameStart = this.skipSpace(joint + 1);
    if (this.byteAt(nameStart) !== QUOTE) throw this.expected('a name in double quotes', nameStart);
    const nameEnd = this.string(nameStart);
    const colon = this.skipSpace(nameEnd);
    if (this.byteAt(colon) !== COLON) throw this.expected('":"', colon);
    // A name with an escape may be another spelling of its neighbour's.
    if (this.contents & ESCAPED) this.contents |= DOUBTFUL;

    // A hit would not tell of a surrogate.
    const isKept = !(this.contents & ESCAPED && this.hasSurrogates);
    const lead = isKept ? leads.find(this.words, start, colon + 1) : leads.unknown;
    const isKnown = lead !== leads.unknown;
    if (!isKnown || lead.nameEnd === 0) {
      lead.length = colon + 1 - start;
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

  private scalar(start: number, byte: number): number {
    if (byte === QUOTE) return this.string(start);
    return (byte - ZERO) >>> 0 < 10 || byte === MINUS
      ? this.number(start, byte)
      : this.literal(start);
  }

  private string(start: number): number {
    const end = endOfRun(this.words, start + 1, this.lastWord, TOP_BITS);
    if (this.byteAt(end) !== QUOTE) return this.restOfString(end);
    this.tag = STRING;
    return end + 1;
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
    if ((this.byteAt(at + 1) | LOWER_CASE) === LOWER_D) this.hasSurrogates = true;
    return at + 4;
  }

  private number(start: number, byte: number): number {
    const first = byte === MINUS ? start + 1 : start;
    const end = this.byteAt(first) === ZERO ? first + 1 : this.endOfDigits(first);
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
    const { words, lastWord } = this;
    let at = endOfDigitRun(words, start, lastWord);
    if (at > lastWord) while (Char.isDigit(this.byteAt(at))) at++;
    if (at === start) throw this.expected('a digit', at);
    return at;
  }

  private literal(start: number): number {
    const word = start <= this.lastWord ? this.words.getInt32(start, true) : 0;
    const isFalse = word === FALS && this.byteAt(start + 4) === LOWER_E;
    if (!isFalse && word !== TRUE && word !== NULL) throw this.expected('a value', start);
    this.tag = isFalse ? Kind.False : word === TRUE ? Kind.True : Kind.Null;
    return start + (isFalse ? 5 : 4);
  }

  private byteAt(at: number): number {
    return at < this.limit ? this.words.getUint8(at) : END_OF_INPUT;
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

function unescaped(bytes: Buffer, start: number, end: number): Buffer {
  const text = new ByteWriter(end - start);
  writeUnescaped(bytes, start, end, text);
  return text.view();
}
