import { ByteWriter } from '../../bytes/byte-writer.js';
import { KEPT_BUFFER_BYTES, MAX_RECORD_BYTES, tooLarge } from '../limits.js';
import * as Char from './chars.js';
import {
  BUILT,
  ESCAPED,
  FRACTIONAL,
  IN_SCRATCH,
  MULTILINE,
  NodeTable,
  NON_ASCII,
} from './nodes.js';
import { Scanner } from './scanner.js';
import { compareBytes, writeQuoted, writeUnescaped } from './strings.js';
import { Kind, MISSING, type JsonName, type JsonNode, type JsonView } from './view.js';

/** One record's JSON: the bytes that it came in, and whatever its transforms add. */
export class JsonDocument extends NodeTable implements JsonView {
  private source: Buffer = Buffer.alloc(0);
  /** The bytes of values that were not in the record. */
  private scratch = new ByteWriter();
  private pinnedBytes = 0;
  /** The tag bits of every root that was scanned. */
  private seenTags = 0;
  private pinnedTags = 0;
  private readonly scanner = new Scanner(this);
  private readonly temporary = new ByteWriter();

  /** Forgets the last record and reads another. */
  parse(bytes: Buffer, start = 0, end = bytes.length): JsonNode {
    this.reset();
    return this.scanSource(bytes, start, end);
  }

  /** Reads the record's own bytes, which are not copied and must stay as they are. */
  scanSource(bytes: Buffer, start: number, end: number): JsonNode {
    this.source = bytes;
    return this.scan(bytes, start, end, 0);
  }

  addJson(bytes: Uint8Array, start = 0, end = bytes.length): JsonNode {
    const from = this.scratch.length;
    this.scratch.copy(bytes, start, end);
    return this.scanScratch(from);
  }

  addJsonText(json: string): JsonNode {
    const from = this.scratch.length;
    this.scratch.text(json);
    return this.scanScratch(from);
  }

  addString(bytes: Uint8Array, start = 0, end = bytes.length): JsonNode {
    const from = this.scratch.length;
    writeQuoted(bytes, start, end, this.scratch);
    return this.scanScratch(from);
  }

  addText(text: string): JsonNode {
    return this.addJsonText(JSON.stringify(text));
  }

  bytesOf(node: JsonNode): Buffer {
    return this.tag(node) & IN_SCRATCH ? this.scratch.buffer : this.source;
  }

  isEscaped(string: JsonNode): boolean {
    return (this.tag(string) & ESCAPED) !== 0;
  }

  isInteger(number: JsonNode): boolean {
    return (this.tag(number) & FRACTIONAL) === 0;
  }

  /** Missing, or JSON's null. */
  isAbsent(node: JsonNode): boolean {
    return node === MISSING || this.kind(node) === Kind.Null;
  }

  member(object: JsonNode, name: JsonName): JsonNode {
    for (let i = this.count(object) - 1; i >= 0; i--) {
      if (this.equals(this.nameAt(object, i), name)) return this.valueAt(object, i);
    }
    return MISSING;
  }

  equals(string: JsonNode, { utf8 }: JsonName): boolean {
    if (this.isEscaped(string)) return this.textBytes(string).equals(utf8);
    const start = this.start(string) + 1;
    const end = this.end(string) - 1;
    return (
      end - start === utf8.length &&
      compareBytes(this.bytesOf(string), start, end, utf8, 0, utf8.length) === 0
    );
  }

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

  writeText(node: JsonNode, out: ByteWriter): void {
    if (this.kind(node) !== Kind.String) return this.write(node, out);
    const bytes = this.bytesOf(node);
    const start = this.start(node) + 1;
    const end = this.end(node) - 1;
    if (this.isEscaped(node)) writeUnescaped(bytes, start, end, out);
    else out.copy(bytes, start, end);
  }

  write(node: JsonNode, out: ByteWriter): void {
    const tag = this.tag(node);
    if (tag & BUILT) this.writeBuilt(node, out);
    else if (tag & MULTILINE) this.writeJoined(node, out);
    else out.copy(this.bytesOf(node), this.start(node), this.end(node));
  }

  /** True if nothing that was read or added since the last reset has a byte above 127. */
  isAscii(): boolean {
    return ((this.seenTags | this.pinnedTags) & NON_ASCII) === 0;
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

  private scanScratch(from: number): JsonNode {
    const { buffer, length } = this.scratch;
    if (length > MAX_RECORD_BYTES) throw tooLarge();
    return this.scan(buffer, from, length, IN_SCRATCH);
  }

  private scan(bytes: Buffer, start: number, end: number, place: number): JsonNode {
    const mark = this.open();
    try {
      const root = this.scanner.scan(bytes, start, end, place);
      this.seenTags |= this.tag(root);
      return root;
    } finally {
      this.abandon(mark);
    }
  }

  private writeBuilt(container: JsonNode, out: ByteWriter): void {
    const isObject = this.kind(container) === Kind.Object;
    const count = this.count(container);
    out.byte(isObject ? Char.OPEN_BRACE : Char.OPEN_BRACKET);
    for (let i = 0; i < count; i++) {
      if (i > 0) out.byte(Char.COMMA);
      if (!isObject) {
        this.write(this.valueAt(container, i), out);
      } else if (this.isIntact(container, i)) {
        // Members that still follow one another in the record go in one copy.
        const start = this.start(this.nameAt(container, i));
        while (i + 1 < count && this.followsIntact(container, i + 1)) i++;
        out.copy(this.source, start, this.end(this.valueAt(container, i)));
      } else {
        this.write(this.nameAt(container, i), out);
        out.byte(Char.COLON);
        this.write(this.valueAt(container, i), out);
      }
    }
    out.byte(isObject ? Char.CLOSE_BRACE : Char.CLOSE_BRACKET);
  }

  /** Whether the member's name and value are side by side in the record's own bytes. */
  private isIntact(object: JsonNode, index: number): boolean {
    const name = this.nameAt(object, index);
    const value = this.valueAt(object, index);
    if ((this.tag(name) | this.tag(value)) & (IN_SCRATCH | BUILT | MULTILINE)) return false;
    return this.isJoinedBy(Char.COLON, name, value);
  }

  private followsIntact(object: JsonNode, index: number): boolean {
    return (
      this.isIntact(object, index) &&
      this.isJoinedBy(Char.COMMA, this.valueAt(object, index - 1), this.nameAt(object, index))
    );
  }

  private isJoinedBy(separator: number, before: JsonNode, after: JsonNode): boolean {
    const at = this.end(before);
    const gap = this.start(after) - at;
    if (gap !== 1 && (gap !== 2 || this.source[at + 1] !== Char.SPACE)) return false;
    return this.source[at] === separator;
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
