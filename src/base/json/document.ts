import { isUtf8 } from 'node:buffer';
import { KEPT_BUFFER_BYTES, MAX_RECORD_BYTES, tooLarge } from '../record-limits.js';
import { ByteWriter } from '../bytes/byte-writer.js';
import { areEqual, type Views } from '../bytes/views.js';
import * as Char from './chars.js';
import { Leads } from './leads.js';
import * as Tag from './nodes.js';
import { Scanner } from './scanner.js';
import * as Strings from './strings.js';
import * as View from './view.js';
import type { JsonName, JsonNode } from './view.js';
import * as Wide from './wide-objects.js';
import { writeNode } from './write.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind, MISSING } = View;
const { BUILT, DOUBTFUL, ESCAPED, FRACTIONAL, IN_SCRATCH, NON_ASCII, ORDINARY_DEPTH } = Tag;
const { DOT, MINUS, QUOTE, ZERO } = Char;
const { isPlain, writeQuoted, writeUnescaped } = Strings;
const { FEW_MEMBERS, WideObjects } = Wide;

const SHORT_TEXT = 40;
const FEW_DECIMALS = 4;
const SHORT_UNITS = 1e15;

let documents = 0;

/** One record's JSON: the bytes that it came in, and whatever its transforms add. */
export class JsonDocument extends Tag.NodeTable {
  /** Tells it from other documents, whose ids mean other names. */
  readonly serial = ++documents;
  private source: Buffer = Buffer.alloc(0);
  /** The bytes of values that were not in the record. */
  private scratch = new ByteWriter();
  private pinnedBytes = 0;
  /** The tag bits of every root that was scanned: in the record, and in what was added. */
  private sourceTags = 0;
  private addedTags = 0;
  private pinnedTags = 0;
  private pinnedSurrogates = false;
  private readonly leads = new Leads();
  private readonly sourceScanner = new Scanner(this, this.leads, 0);
  private readonly scratchScanner = new Scanner(this, this.leads, IN_SCRATCH);
  private readonly wide = new WideObjects();
  private readonly temporary = new ByteWriter();

  /** Forgets the last record and reads another. */
  parse(bytes: Buffer, start = 0, end = bytes.length): JsonNode {
    this.reset();
    return this.scanSource(bytes, start, end);
  }

  /** Reads the record's own bytes, which are not copied and must stay as they are. */
  scanSource(bytes: Buffer, start: number, end: number): JsonNode {
    this.source = bytes;
    const root = this.scan(this.sourceScanner, bytes, start, end);
    this.sourceTags |= this.tag(root);
    return root;
  }

  /** Forgets the last record, and reads the first value in these bytes, whatever follows it. */
  parseFirst(bytes: Buffer, start: number, end: number): JsonNode {
    this.reset();
    this.source = bytes;
    const node = this.sourceScanner.scanFirst(bytes, start, end);
    this.abandon(0);
    this.sourceTags = this.tag(node);
    return node;
  }

  addJson(bytes: Uint8Array, start = 0, end = bytes.length): JsonNode {
    const from = this.scratch.length;
    this.scratch.copy(bytes, start, end);
    return this.scanScratch(from);
  }

  addJsonText(json: string): JsonNode {
    const from = this.scratch.length;
    if (!this.appendIfPlain(json)) this.scratch.text(json);
    return this.scanScratch(from);
  }

  /** A finite number, as `String` spells it. */
  addNumber(value: number): JsonNode {
    // No two decimals this short are the same double, so the first that fits is the shortest.
    for (let scale = 0, power = 1; scale <= FEW_DECIMALS; scale++, power *= 10) {
      const units = Math.round(value * power);
      if (Math.abs(units) >= SHORT_UNITS) break;
      if (units / power === value) return this.addDecimal(units, scale);
    }
    return this.addJsonText(String(value));
  }

  /** The number `units / 10^scale`, with that many decimals. `units` is a safe integer. */
  addDecimal(units: number, scale: number): JsonNode {
    const { scratch } = this;
    let rest = Math.abs(units);
    let digits = 1;
    for (let limit = 10; limit <= rest; limit *= 10) digits++;
    const from = scratch.length;
    const first = units < 0 ? from + 1 : from;
    const end = first + Math.max(digits, scale + 1) + (scale > 0 ? 1 : 0);
    if (end > MAX_RECORD_BYTES) throw tooLarge();
    const buffer = scratch.reserve(end - from);
    buffer[from] = MINUS;
    for (let at = end - 1; at >= first; at--) {
      if (scale > 0 && at === end - 1 - scale) buffer[at--] = DOT;
      const higher = Math.floor(rest / 10);
      buffer[at] = ZERO + (rest - higher * 10);
      rest = higher;
    }
    scratch.length = end;
    return this.add(Kind.Number | IN_SCRATCH | (scale > 0 ? FRACTIONAL : 0), from, end);
  }

  addString(bytes: Uint8Array, start = 0, end = bytes.length): JsonNode {
    const { scratch } = this;
    const from = scratch.length;
    const wasPlain = writeQuoted(bytes, start, end, scratch);
    return wasPlain ? this.addPlainString(from) : this.scanScratch(from);
  }

  addText(text: string): JsonNode {
    const { scratch } = this;
    const from = scratch.length;
    scratch.byte(QUOTE);
    if (this.appendIfPlain(text)) {
      scratch.byte(QUOTE);
      return this.addPlainString(from);
    }
    scratch.length = from;
    return this.addJsonText(JSON.stringify(text));
  }

  /** As `addText`, for ASCII that is known to need no escape. */
  addAscii(text: string): JsonNode {
    const { scratch } = this;
    const from = scratch.length;
    const buffer = scratch.reserve(text.length + 2);
    scratch.length += buffer.write(text, from + 1, 'latin1') + 2;
    buffer[from] = buffer[scratch.length - 1] = QUOTE;
    return this.addPlainString(from);
  }

  /** A string of any value's text. */
  addTextOf(node: JsonNode): JsonNode {
    if (this.kind(node) >= Kind.String) return this.addString(this.textBytes(node));
    return this.addQuoted(this.viewsOf(node), this.start(node), this.end(node));
  }

  /** As `addString`, for ASCII that is known to need no escape. `id` is from `idFor`. */
  addQuoted(text: Views, start: number, end: number, id = 0): JsonNode {
    const { scratch } = this;
    const from = scratch.length;
    scratch.byte(QUOTE);
    scratch.append(text, start, end);
    scratch.byte(QUOTE);
    return this.addPlainString(from, id);
  }

  /** The id of the names with these bytes, as Latin-1. Zero once there are too many. */
  idFor(latin1: string): number {
    return this.leads.idOf(latin1);
  }

  /** A string with an id, for a name that the settings give. */
  addName(text: string): JsonNode {
    const node = this.addText(text);
    this.setId(node, this.idFor(this.textBytes(node).toString('latin1')));
    return node;
  }

  /** A scalar's JSON text, quotes included, is these bytes from `start` to `end`. */
  bytesOf(node: JsonNode): Buffer {
    return this.tag(node) & IN_SCRATCH ? this.scratch.buffer : this.source;
  }

  /** Of `bytesOf(node)`. */
  viewsOf(node: JsonNode): Views {
    return this.tag(node) & IN_SCRATCH ? this.scratch.views : this.sourceScanner.views;
  }

  wordsOf(node: JsonNode): DataView {
    return this.viewsOf(node).words;
  }

  isEscaped(string: JsonNode): boolean {
    return (this.tag(string) & ESCAPED) !== 0;
  }

  /** Whether each byte of a scalar is one character of its text. */
  isPlain(scalar: JsonNode): boolean {
    return (this.tag(scalar) & (ESCAPED | NON_ASCII)) === 0;
  }

  /** False if the object is known to have no name twice. */
  mayRepeat(object: JsonNode): boolean {
    const tag = this.tag(object);
    return ((tag & BUILT ? tag | this.allTags() : tag) & DOUBTFUL) !== 0;
  }

  /** True only if nothing in it has a name twice, or nests past twice `ORDINARY_DEPTH`. */
  isOrdinary(container: JsonNode): boolean {
    return (
      !this.mayRepeat(container) && (!(this.tag(container) & BUILT) || this.builds < ORDINARY_DEPTH)
    );
  }

  isInteger(number: JsonNode): boolean {
    return (this.tag(number) & FRACTIONAL) === 0;
  }

  /** Missing, or JSON's null. */
  isAbsent(node: JsonNode): boolean {
    return node === MISSING || this.kind(node) === Kind.Null;
  }

  isObject(node: JsonNode): boolean {
    return node >= 0 && this.kind(node) === Kind.Object;
  }

  /** The last member of that name, as `JSON.parse` would choose, or MISSING. */
  member(object: JsonNode, name: JsonName): JsonNode {
    const { id, lastIndex } = name;
    const at = this.listOf(object) + 2 * lastIndex;
    const isThere = lastIndex < this.count(object) && this.idOf(this.listed(at)) === id;
    return isThere && id !== 0 && !this.mayRepeat(object)
      ? this.listed(at + 1)
      : this.search(object, name);
  }

  private search(object: JsonNode, name: JsonName): JsonNode {
    const count = this.count(object);
    const wide = count > FEW_MEMBERS ? this.wide.indexOf(this, object) : undefined;
    const index = wide
      ? (wide.places.get(name.latin1) ?? -1)
      : this.lastIndexOf(object, name, count);
    if (index < 0) return MISSING;
    name.lastIndex = index;
    return this.listed(this.listOf(object) + 2 * index + 1);
  }

  /** False if the object is known to have no name with a dot in it. */
  mayHaveDots(object: JsonNode): boolean {
    const count = this.count(object);
    if (count > FEW_MEMBERS) return this.wide.indexOf(this, object)?.hasDots ?? true;
    const { dotless } = this.leads;
    for (let at = this.listOf(object) | 0, end = at + 2 * count; at < end; at = (at + 2) | 0) {
      if (dotless[this.idOf(this.listed(at))] === 0) return true;
    }
    return false;
  }

  /** The last member before `end` that has this name, or -1. */
  lastIndexOf(object: JsonNode, name: JsonName, end: number): number {
    const { id } = name;
    for (let index = end; ;) {
      index = id === 0 ? index - 1 : this.previousWithId(object, id, index);
      if (index < 0) return index;
      if (this.isName(this.listed(this.listOf(object) + 2 * index), name)) return index;
    }
  }

  /** As `equals`, for a member's name. */
  isName(own: JsonNode, name: JsonName): boolean {
    return (name.id !== 0 && this.idOf(own) === name.id) || this.equals(own, name);
  }

  /** Whether a string node holds this text, however it is escaped. */
  equals(string: JsonNode, { utf8, words }: JsonName): boolean {
    if (this.isEscaped(string)) return this.textBytes(string).equals(utf8);
    const start = this.start(string) + 1;
    const length = this.end(string) - 1 - start;
    return length === utf8.length && areEqual(this.wordsOf(string), start, words, 0, length);
  }

  /** A string's content, or any other value's JSON. */
  text(node: JsonNode): string {
    if (this.kind(node) !== Kind.String || this.isEscaped(node)) {
      return this.textBytes(node).toString();
    }
    return this.bytesOf(node).toString('utf8', this.start(node) + 1, this.end(node) - 1);
  }

  /** What `writeText` would append. The view is valid until the next call on this document. */
  textBytes(node: JsonNode): Buffer {
    this.temporary.reset(KEPT_BUFFER_BYTES);
    this.writeText(node, this.temporary);
    return this.temporary.view();
  }

  /** Appends a string's content, unescaped, or any other value's JSON. */
  writeText(node: JsonNode, out: ByteWriter): void {
    if (this.kind(node) !== Kind.String) return this.write(node, out);
    const bytes = this.bytesOf(node);
    const start = this.start(node) + 1;
    const end = this.end(node) - 1;
    if (this.isEscaped(node)) writeUnescaped(bytes, start, end, out);
    else out.append(this.viewsOf(node), start, end);
  }

  /** Edits can put one large node in many places, so they are stopped once `out` passes `limit`. */
  write(node: JsonNode, out: ByteWriter, limit = out.length + MAX_RECORD_BYTES): void {
    writeNode(this, node, out, limit);
  }

  /** True if nothing that was read or added since the last reset has a byte above 127. */
  isAscii(): boolean {
    return (this.allTags() & NON_ASCII) === 0;
  }

  /** True only if all that was read or added for this record is UTF-8. */
  isSurelyUtf8(): boolean {
    if (this.isAscii()) return true;
    // Each of many outputs would check all that they share.
    if (this.isShared()) return false;
    const { scratch, sourceTags } = this;
    if (sourceTags & NON_ASCII && !isUtf8(this.sourceScanner.scanned())) return false;
    const isAdded = (this.addedTags | this.pinnedTags) & NON_ASCII;
    return !isAdded || isUtf8(scratch.views.range(0, scratch.length));
  }

  /** False only if no string that was read or added for this record escapes half a character. */
  hasSurrogates(): boolean {
    const { sourceScanner, scratchScanner } = this;
    return sourceScanner.hasSurrogates || scratchScanner.hasSurrogates || this.pinnedSurrogates;
  }

  /** Makes `compute` run once for a large node, however many of a record's outputs share it. */
  remembered<Result>(compute: (node: JsonNode) => Result): (node: JsonNode) => Result {
    return (node) => {
      const memo = this.memoFor(compute, node);
      if (!memo) return compute(node);
      if (!memo.has(node)) memo.set(node, compute(node));
      return memo.get(node) as Result;
    };
  }

  override pin(): void {
    super.pin();
    this.pinnedBytes = this.scratch.length;
    this.pinnedTags = this.allTags();
    this.pinnedSurrogates = this.hasSurrogates();
  }

  override reset(): void {
    super.reset();
    this.scratch.length = this.pinnedBytes;
    this.sourceTags = this.addedTags = 0;
    this.wide.clear();
    this.sourceScanner.hasSurrogates = this.scratchScanner.hasSurrogates = false;
  }

  override trim(): void {
    super.trim();
    if (this.scratch.buffer.length <= KEPT_BUFFER_BYTES) return;
    const pinned = this.scratch.view();
    this.scratch = new ByteWriter();
    this.scratch.copy(pinned);
  }

  private allTags(): number {
    return this.sourceTags | this.addedTags | this.pinnedTags;
  }

  /** Short ASCII with nothing to escape is copied faster here than by the runtime. */
  private appendIfPlain(text: string): boolean {
    if (text.length > SHORT_TEXT) return false;
    const { scratch } = this;
    scratch.reserve(text.length);
    const { words, length } = scratch;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (!isPlain(code)) return false;
      words.setUint8((length + i) | 0, code);
    }
    scratch.length = length + text.length;
    return true;
  }

  private addPlainString(from: number, id = 0): JsonNode {
    const { length } = this.scratch;
    if (length > MAX_RECORD_BYTES) throw tooLarge();
    return this.add(Kind.String | IN_SCRATCH, from, length, id);
  }

  private scanScratch(from: number): JsonNode {
    const { buffer, length } = this.scratch;
    if (length > MAX_RECORD_BYTES) throw tooLarge();
    const root = this.scan(this.scratchScanner, buffer, from, length);
    // A number's FRACTIONAL would be taken for DOUBTFUL, and slow every edited object.
    if (this.kind(root) !== Kind.Number) this.addedTags |= this.tag(root);
    return root;
  }

  private scan(scanner: Scanner, bytes: Buffer, start: number, end: number): JsonNode {
    const mark = this.open();
    try {
      return scanner.scan(bytes, start, end);
    } finally {
      this.abandon(mark);
    }
  }
}
