import { PenstockError } from '../../base/errors.js';
import { MAX_NESTING, tooDeep } from '../limits.js';
import * as Char from './chars.js';
import { ESCAPED, FRACTIONAL, MULTILINE, NON_ASCII, type NodeTable } from './nodes.js';
import { isPlain } from './strings.js';
import { Kind, type JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BACKSLASH, COLON, COMMA, DOT, MINUS, PLUS, QUOTE, SPACE, ZERO } = Char;
const { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, isDigit } = Char;

const STRING = Kind.String;
const END_OF_INPUT = -1;
const BYTE_ORDER_MARK = Buffer.from('\uFEFF');
const NULL = Buffer.from('null');
const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');
const SHORT_ESCAPES = Buffer.from('"\\/bfnrt');

const PLAIN = new Uint8Array(256).map((_, byte) => Number(isPlain(byte)));

/** Checks JSON's whole grammar in one pass over the bytes, and notes where each value is. */
export class Scanner {
  private bytes: Buffer = NULL;
  private first = 0;
  private at = 0;
  private limit = 0;
  /** Tag bits that every node of this scan gets. */
  private place = 0;
  /** Tag bits that the innermost open container gets from what is in it. */
  private contents = 0;

  constructor(private readonly nodes: NodeTable) {}

  scan(bytes: Buffer, start: number, end: number, place: number): JsonNode {
    this.bytes = bytes;
    this.first = this.at = start;
    this.limit = end;
    this.place = place;
    if (this.isAt(BYTE_ORDER_MARK)) this.at += BYTE_ORDER_MARK.length;
    const root = this.value(0);
    if (this.peek() !== END_OF_INPUT) throw this.expected('the end');
    return root;
  }

  /** Skips white space, and returns the byte after it. */
  private peek(): number {
    if (this.at < this.limit) {
      const byte = this.bytes[this.at]!;
      if (byte > SPACE) return byte;
    }
    return this.skipSpace();
  }

  private skipSpace(): number {
    for (; this.at < this.limit; this.at++) {
      const byte = this.bytes[this.at]!;
      if (byte === Char.LF || byte === Char.CR) this.contents |= MULTILINE;
      else if (byte !== SPACE && byte !== Char.TAB) return byte;
    }
    return END_OF_INPUT;
  }

  private value(depth: number): JsonNode {
    const byte = this.peek();
    if (byte === QUOTE) return this.string();
    if (isDigit(byte) || byte === MINUS) return this.number();
    if (byte === OPEN_BRACE) return this.container(Kind.Object, CLOSE_BRACE, depth + 1);
    if (byte === OPEN_BRACKET) return this.container(Kind.Array, CLOSE_BRACKET, depth + 1);
    if (this.isAt(TRUE)) return this.scalar(Kind.True, this.at + TRUE.length);
    if (this.isAt(FALSE)) return this.scalar(Kind.False, this.at + FALSE.length);
    if (this.isAt(NULL)) return this.scalar(Kind.Null, this.at + NULL.length);
    throw this.expected('a value');
  }

  private container(kind: Kind, closer: number, depth: number): JsonNode {
    if (depth > MAX_NESTING) throw tooDeep();
    const { nodes, contents: outerContents } = this;
    const mark = nodes.open();
    const start = this.at++;
    this.contents = 0;

    if (this.peek() !== closer) this.members(closer, depth);
    const tag = kind | this.place | this.contents;
    this.contents |= outerContents;
    return nodes.close(mark, tag, start, ++this.at);
  }

  /** Where nearly all the time goes, so JSON with no spaces in it takes the shortest way. */
  private members(closer: number, depth: number): void {
    const { bytes, limit, nodes } = this;
    const stringTag = STRING | this.place;
    let { at } = this;
    for (let isName = closer === CLOSE_BRACE; ; at++) {
      let end = at + 1;
      if (at < limit && bytes[at] === QUOTE) {
        while (end < limit && PLAIN[bytes[end]!] === 1) end++;
      } else {
        end = limit;
      }
      if (end < limit && bytes[end] === QUOTE) {
        nodes.push(nodes.add(stringTag, at, ++end));
        at = end;
      } else {
        this.at = at;
        if (isName && this.peek() !== QUOTE) throw this.expected('a name in double quotes');
        nodes.push(this.value(depth));
        at = this.at;
      }

      const separator = isName ? COLON : COMMA;
      if (at >= limit || bytes[at] !== separator) {
        this.at = at;
        const next = this.peek();
        if (next === closer && !isName) return;
        if (next !== separator) {
          throw this.expected(isName ? '":"' : `"," or "${String.fromCharCode(closer)}"`);
        }
        at = this.at;
      }
      isName = !isName && closer === CLOSE_BRACE;
    }
  }

  private string(): JsonNode {
    const { bytes, limit } = this;
    let at = this.at + 1;
    while (at < limit && PLAIN[bytes[at]!] === 1) at++;
    if (at < limit && bytes[at] === QUOTE) return this.scalar(Kind.String, at + 1);
    return this.restOfString(at);
  }

  private restOfString(from: number): JsonNode {
    const { bytes, limit } = this;
    let tag: number = Kind.String;
    let at = from;
    for (; at < limit; at++) {
      const byte = bytes[at]!;
      if (PLAIN[byte] === 1) continue;
      if (byte >= 0x80) {
        tag |= NON_ASCII;
      } else if (byte === BACKSLASH) {
        tag |= ESCAPED;
        at = this.lastOfEscape(at + 1);
      } else if (byte === QUOTE) {
        this.contents |= tag & NON_ASCII;
        return this.scalar(tag, at + 1);
      } else {
        throw this.expected('an escape in place of a control character', at);
      }
    }
    throw this.expected('a closing quote', at);
  }

  private lastOfEscape(at: number): number {
    const letter = this.byteAt(at);
    if (letter !== Char.LOWER_U) {
      for (let i = 0; i < SHORT_ESCAPES.length; i++) if (SHORT_ESCAPES[i] === letter) return at;
      throw this.expected('a known escape', at);
    }
    for (let i = at + 1; i <= at + 4; i++) {
      if (Char.hexValue(this.byteAt(i)) < 0) throw this.expected('a hexadecimal digit', i);
    }
    return at + 4;
  }

  private number(): JsonNode {
    let tag: number = Kind.Number;
    let at = this.bytes[this.at] === MINUS ? this.at + 1 : this.at;
    at = this.byteAt(at) === ZERO ? at + 1 : this.endOfDigits(at);
    if (this.byteAt(at) === DOT) {
      tag |= FRACTIONAL;
      at = this.endOfDigits(at + 1);
    }
    if ((this.byteAt(at) | Char.LOWER_CASE) === Char.LOWER_E) {
      tag |= FRACTIONAL;
      const sign = this.byteAt(++at);
      at = this.endOfDigits(sign === PLUS || sign === MINUS ? at + 1 : at);
    }
    return this.scalar(tag, at);
  }

  private endOfDigits(start: number): number {
    const { bytes, limit } = this;
    let at = start;
    while (at < limit && isDigit(bytes[at]!)) at++;
    if (at === start) throw this.expected('a digit', at);
    return at;
  }

  private scalar(tag: number, end: number): JsonNode {
    const start = this.at;
    this.at = end;
    return this.nodes.add(tag | this.place, start, end);
  }

  private byteAt(at: number): number {
    return at < this.limit ? this.bytes[at]! : END_OF_INPUT;
  }

  private isAt(word: Buffer): boolean {
    for (let i = 0; i < word.length; i++) if (this.byteAt(this.at + i) !== word[i]) return false;
    return true;
  }

  private expected(what: string, at = this.at): PenstockError {
    const where = at < this.limit ? `at byte ${at - this.first + 1}` : 'but the value ends';
    return new PenstockError('record.invalid-json', `Not valid JSON: expected ${what} ${where}`);
  }
}
