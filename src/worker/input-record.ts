import type { PenstockError } from '../base/errors.js';
import { isRecordError, KEPT_BUFFER_BYTES, MAX_RECORD_BYTES } from '../base/record-limits.js';
import { BatchReader } from '../kafka/batches/reader.js';
import type { ByteWriter } from '../base/bytes/byte-writer.js';
import type { Unpacker } from '../formats/unpacker.js';
import type { ColumnType, SourceSchema } from '../formats/columns/types.js';
import { JsonDocument } from '../base/json/document.js';
import { afterRegistryHeader, documentsIn, type ByteRange } from '../base/json/documents.js';
import { MISSING, type JsonNode } from '../base/json/view.js';

/** The Kafka record in hand, as it was before any transform. */
export class InputRecord {
  readonly reader = new BatchReader();
  readonly json = new JsonDocument();
  topic = '';
  partition = 0;
  /** How many of the chunk's records were read before it. */
  place = 0;
  /** The chunk's processing time. */
  now = 0;
  progress: Float64Array = new Float64Array(1);
  /** The value as JSON, when a decoder had to make that. */
  decoded: ByteWriter | undefined;
  schema: SourceSchema | undefined;
  /** Of the record's nodes that expressions have made or read. */
  readonly types = new Map<JsonNode, ColumnType>();
  /** The value has been read as its pipeline's `decode` says. */
  isDecoded = false;
  /** Where the JSON in hand lies in the reader's bytes. */
  start = 0;
  end = 0;
  /** Above zero if the value is not one record, but a series of so many. */
  documents = 0;
  unpacker: Unpacker | undefined;
  private spans: ByteRange[] = [];
  private node = MISSING;
  /** Why the value is not JSON. That fails the record only if something asks for its root. */
  private flaw: PenstockError | undefined;

  /** Call when the reader has moved. */
  advance(): void {
    const { valueStart, valueLength } = this.reader;
    this.isDecoded = false;
    this.documents = 0;
    this.moveTo(valueStart, valueStart + valueLength);
  }

  /** Makes one of `documents` the JSON in hand. */
  select(index: number): void {
    const { unpacker } = this;
    if (!unpacker) return this.moveTo(...this.spans[index]!);
    this.moveTo(this.start, this.end);
    unpacker.select(index);
  }

  /** Finds the JSON in the value, and returns whether there is any. */
  findJson(): boolean {
    const { reader, json, start, end } = this;
    this.start = afterRegistryHeader(reader.bytes, start, end);
    try {
      this.root();
      return true;
    } catch (error) {
      this.noteFlaw(error);
    }
    try {
      this.spans = documentsIn(json, reader.bytes, this.start, end) ?? [];
      this.documents = this.spans.length;
    } catch (error) {
      this.noteFlaw(error);
    }
    json.reset();
    return this.documents > 0;
  }

  /** Until the next `advance`, the value reads as this part of it. */
  project({ buffer, length }: ByteWriter): void {
    this.node = this.json.scanSource(buffer, 0, length);
  }

  isTooLarge(): boolean {
    const { reader } = this;
    if (reader.window.byteLength <= MAX_RECORD_BYTES) return false;
    const { valueLength, recordLength } = reader;
    return Math.max(valueLength, recordLength - valueLength) > MAX_RECORD_BYTES;
  }

  isScanned(): boolean {
    return this.node !== MISSING;
  }

  /** What `root` reads. */
  text(): Buffer {
    const { decoded } = this;
    if (!decoded || !this.isDecoded) return this.reader.bytes.subarray(this.start, this.end);
    if (this.unpacker) {
      decoded.reset(KEPT_BUFFER_BYTES);
      this.json.write(this.root(), decoded);
    }
    return decoded.view();
  }

  root(): JsonNode {
    const { reader, decoded, json } = this;
    if (this.node !== MISSING || reader.valueLength < 0) return this.node;
    if (this.flaw) throw this.flaw;
    if (this.unpacker) return (this.node = this.unpacker.root());
    return (this.node = decoded
      ? json.scanSource(decoded.buffer, 0, decoded.length)
      : json.scanSource(reader.bytes, this.start, this.end));
  }

  key(): Buffer | null {
    const { bytes, keyStart, keyLength } = this.reader;
    return keyLength < 0 ? null : bytes.subarray(keyStart, keyStart + keyLength);
  }

  private moveTo(start: number, end: number): void {
    this.start = start;
    this.end = end;
    this.node = MISSING;
    this.flaw = undefined;
    if (this.types.size > 0) this.types.clear();
    this.json.reset();
  }

  private noteFlaw(error: unknown): void {
    if (!isRecordError(error)) throw error;
    this.flaw = error;
  }
}
