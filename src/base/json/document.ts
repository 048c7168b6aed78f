import { KEPT_BUFFER_BYTES, MAX_RECORD_BYTES, tooLarge } from '../record-limits.js';
import { ByteWriter } from '../bytes/byte-writer.js';
import { areEqual } from '../bytes/views.js';
import * as Char from './chars.js';
import * as Tag from './nodes.js';
import { Scanner } from './scanner.js';
import { isPlain, writeQuoted, writeUnescaped } from './strings.js';
import { Kind, MISSING, type JsonName, type JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BUILT, DOUBTFUL, ESCAPED, FRACTIONAL, HEADED, IN_SCRATCH, MULTILINE, NON_ASCII } = Tag;

const SHORT_TEXT = 40;

/** One record's JSON: the bytes that it came in, and whatever its transforms add. */
export class JsonDocument extends Tag.NodeTable {
  private source: Buffer = Buffer.alloc(0);
  /** The bytes of values that were not in the record. */
  private scratch = new ByteWriter();
  private pinnedBytes = 0;
  /** The tag bits of every root that was scanned. */
  private seenTags = 0;
  private pinnedTags = 0;
  private readonly sourceScanner = new Scanner(this, 0);
  private readonly scratchScanner = new Scanner(this, IN_SCRATCH);
  private readonly temporary = new ByteWriter();

  /** Forgets the last record and reads another. */
  parse(bytes: Buffer, start = 0, end = bytes.length): JsonNode {
    this.reset();
    return this.scanSource(bytes, start, end);
  }

  /** Reads the record's own bytes, which are not copied and must stay as they are. */
  scanSource(bytes: Buffer, start: number, end: number): JsonNode {
    this.source = bytes;
    return this.scan(this.sourceScanner, bytes, start, end);
  }

  /** Forgets the last record, and reads the first value in these bytes, whatever follows it. */
  parseFirst(bytes: Buffer, start: number, end: number): JsonNode {
    this.reset();
    this.source = bytes;
    this.sourceScanner.scanFirst(bytes, start, end);
    const node = this.pop();
    this.seenTags = this.tag(node);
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

  addString(bytes: Uint8Array, start = 0, end = bytes.length): JsonNode {
    const from = this.scratch.length;
    writeQuoted(bytes, start, end, this.scratch);
    return this.scanScratch(from);
  }

  addText(text: string): JsonNode {
    const { scratch } = this;
    const from = scratch.length;
    scratch.byte(Char.QUOTE);
    if (this.appendIfPlain(text)) {
      scratch.byte(Char.QUOTE);
      return this.addScalar(Kind.String | IN_SCRATCH, from, scratch.length);
    }
    scratch.length = from;
    return this.addJsonText(JSON.stringify(text));
  }

  /** A scalar's JSON text, quotes included, is these bytes from `start` to `end`. */
  bytesOf(node: JsonNode): Buffer {
    return this.tag(node) & IN_SCRATCH ? this.scratch.buffer : this.source;
  }

  /** A view of `bytesOf(node)`. */
  wordsOf(node: JsonNode): DataView {
    return this.tag(node) & IN_SCRATCH ? this.scratch.words : this.sourceScanner.words;
  }

  isEscaped(string: JsonNode): boolean {
    return (this.tag(string) & ESCAPED) !== 0;
  }

  /** False if the object is known to have no name twice. */
  mayRepeat(object: JsonNode): boolean {
    const tag = this.tag(object);
    return ((tag & BUILT ? tag | this.seenTags | this.pinnedTags : tag) & DOUBTFUL) !== 0;
  }

  /** True only if nothing in it has a name twice, or nests past `ORDINARY_DEPTH`. */
  isOrdinary(container: JsonNode): boolean {
    return (this.tag(container) & (DOUBTFUL | BUILT)) === 0;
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
    const index = this.lastIndexOf(object, name, this.count(object));
    return index < 0 ? MISSING : this.valueAt(object, index);
  }

  /** The last member before `end` that has this name, or -1. */
  lastIndexOf(object: JsonNode, name: JsonName, end: number): number {
    const { length } = name.utf8;
    let index = end;
    do index = this.previousNameOfLength(object, length, index);
    while (index >= 0 && !this.equals(this.nameAt(object, index), name));
    return index;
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
    else out.copy(bytes, start, end);
  }

  /** Edits can put one large node in many places, so they are stopped once `out` passes `limit`. */
  write(node: JsonNode, out: ByteWriter, limit = out.length + MAX_RECORD_BYTES): void {
    const tag = this.tag(node);
    if (tag & BUILT) this.writeBuilt(node, out, limit);
    else if (tag & MULTILINE) this.writeJoined(node, out);
    else out.copy(this.bytesOf(node), this.start(node), this.end(node));
  }

  /** True if nothing that was read or added since the last reset has a byte above 127. */
  isAscii(): boolean {
    return ((this.seenTags | this.pinnedTags) & NON_ASCII) === 0;
  }

  /** False only if no string that was read or added for this record has a backslash in it. */
  hasEscapes(): boolean {
    return ((this.seenTags | this.pinnedTags) & ESCAPED) !== 0;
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
    this.pinnedTags |= this.seenTags;
  }

  override reset(): void {
    super.reset();
    this.scratch.length = this.pinnedBytes;
    this.seenTags = 0;
  }

  override trim(): void {
    super.trim();
    if (this.scratch.buffer.length <= KEPT_BUFFER_BYTES) return;
    const pinned = this.scratch.view();
    this.scratch = new ByteWriter();
    this.scratch.copy(pinned);
  }

  /** Short ASCII with nothing to escape is copied faster here than by the runtime. */
  private appendIfPlain(text: string): boolean {
    if (text.length > SHORT_TEXT) return false;
    const { scratch } = this;
    const buffer = scratch.reserve(text.length);
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (!isPlain(code)) return false;
      buffer[scratch.length + i] = code;
    }
    scratch.length += text.length;
    return true;
  }

  private scanScratch(from: number): JsonNode {
    const { buffer, length } = this.scratch;
    if (length > MAX_RECORD_BYTES) throw tooLarge();
    return this.scan(this.scratchScanner, buffer, from, length);
  }

  private scan(scanner: Scanner, bytes: Buffer, start: number, end: number): JsonNode {
    const mark = this.open();
    try {
      const root = scanner.scan(bytes, start, end);
      this.seenTags |= this.tag(root);
      return root;
    } finally {
      this.abandon(mark);
    }
  }

  private writeBuilt(container: JsonNode, out: ByteWriter, limit: number): void {
    const isObject = this.kind(container) === Kind.Object;
    out.byte(isObject ? Char.OPEN_BRACE : Char.OPEN_BRACKET);
    let i = 0;
    if (this.tag(container) & HEADED) {
      const head = container - 1;
      out.copy(this.bytesOf(head), this.start(head), this.end(head));
      i = this.count(head);
    }
    for (const count = this.count(container); i < count; i++) {
      if (i > 0) out.byte(Char.COMMA);
      const run = isObject ? this.intactRun(container, i, this.source) : 0;
      if (run > 0) {
        const start = this.start(this.nameAt(container, i));
        i += run - 1;
        out.copy(this.source, start, this.end(this.valueAt(container, i)));
        continue;
      }
      if (isObject) {
        this.write(this.nameAt(container, i), out);
        out.byte(Char.COLON);
      }
      this.write(this.valueAt(container, i), out, limit);
      if (out.length > limit) throw tooLarge();
    }
    out.byte(isObject ? Char.CLOSE_BRACE : Char.CLOSE_BRACKET);
  }

  /** In valid JSON, a line break and the indentation after it are never inside a string. */
  private writeJoined(node: JsonNode, out: ByteWriter): void {
    const bytes = this.bytesOf(node);
    const end = this.end(node);
    let isIndent = false;
    for (let at = this.start(node); at < end; at++) {
      const byte = bytes[at]!;
      isIndent = byte === Char.LF || byte === Char.CR || (isIndent && Char.isSpace(byte));
      if (!isIndent) out.byte(byte);
    }
  }
}
