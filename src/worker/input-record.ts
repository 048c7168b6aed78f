import type { Charset } from '../base/charset.js';
import type { PenstockError } from '../base/errors.js';
import {
  isRecordError,
  KEPT_BUFFER_BYTES,
  MAX_RECORD_BYTES,
  tooLarge,
} from '../base/record-limits.js';
import { BatchReader } from '../kafka/batches/reader.js';
import type { ByteWriter } from '../base/bytes/byte-writer.js';
import type { Unpacker } from '../formats/unpacker.js';
import type { ColumnType, SourceSchema } from '../formats/columns/types.js';
import { JsonDocument } from '../base/json/document.js';
import { afterRegistryHeader, documentsIn, type ByteRange } from '../base/json/documents.js';
import * as View from '../base/json/view.js';
import type { JsonNode } from '../base/json/view.js';
import type { FramedKey } from './framed-key.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;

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
  /** The value in UTF-8, if its `charset` spells it otherwise. */
  utf8: Buffer | undefined;
  /** Set if the pipeline reads keys, and has a registry for them. */
  framedKey: FramedKey | undefined;
  /** Where the JSON in hand lies in `bytes`. */
  start = 0;
  end = 0;
  /** Above zero if the value is not one record, but a series of so many. */
  documents = 0;
  unpacker: Unpacker | undefined;
  private spans: ByteRange[] = [];
  private node = MISSING;
  /** Why the value is not JSON. That fails the record only if something asks for its root. */
  private flaw: PenstockError | undefined;

  /** Where the value lies. */
  get bytes(): Buffer {
    return this.utf8 ?? this.reader.bytes;
  }

  /** Call when the reader has moved. */
  advance(): void {
    this.utf8 = undefined;
    this.rewind();
  }

  /** Forgets what has been made of the value. */
  rewind(): void {
    const { valueStart, valueLength } = this.reader;
    this.isDecoded = false;
    this.documents = 0;
    if (this.utf8) this.moveTo(0, this.utf8.length);
    else this.moveTo(valueStart, valueStart + valueLength);
  }

  /** Call before anything reads the value. */
  transcode(charset: Charset): void {
    const { bytes, valueStart, valueLength } = this.reader;
    if (valueLength <= 0) return;
    this.utf8 = charset.toUtf8(bytes.subarray(valueStart, valueStart + valueLength));
    if (this.utf8 && this.utf8.length > MAX_RECORD_BYTES) throw tooLarge();
    this.rewind();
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
    const { bytes, json, start, end } = this;
    this.start = afterRegistryHeader(bytes, start, end);
    try {
      this.root();
      return true;
    } catch (error) {
      this.noteFlaw(error);
    }
    try {
      this.spans = documentsIn(json, bytes, this.start, end) ?? [];
      this.documents = this.spans.length;
    } catch (error) {
      this.noteFlaw(error);
    }
    json.reset();
    return this.documents > 0;
  }

  /** Until the next `rewind`, the value reads as this part of it. */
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
    if (!decoded || !this.isDecoded) return this.bytes.subarray(this.start, this.end);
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
      : json.scanSource(this.bytes, this.start, this.end));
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
