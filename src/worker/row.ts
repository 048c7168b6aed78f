import { isUtf8 } from 'node:buffer';
import { PenstockError } from '../base/errors.js';
import { MAX_OUTPUTS_PER_RECORD, tooManyOutputs } from '../base/record-limits.js';
import type { ByteWriter } from '../base/bytes/byte-writer.js';
import type { ColumnType, SourceSchema } from '../formats/columns/types.js';
import type { OutputRecord } from '../formats/encoder.js';
import type { Header } from '../kafka/batches/header.js';
import type { JsonDocument } from '../base/json/document.js';
import * as View from '../base/json/view.js';
import type { JsonNode } from '../base/json/view.js';
import type { InputRecord } from './input-record.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;

const NO_BYTES: Buffer = Buffer.alloc(0);

/** A value that an edit gave and a later one replaced. Rows share those from before a split. */
interface Version {
  root: JsonNode;
  earlier: Version | undefined;
}

/** A record on its way through the transforms. One record's rows share its JSON document. */
export class Row implements OutputRecord {
  readonly json: JsonDocument;
  form: OutputRecord['form'] = 'bytes';
  bytes = NO_BYTES;
  start = 0;
  end = 0;
  edited = false;
  /** Undefined while they are the source's. */
  newKey: Buffer | null | undefined;
  newHeaders: readonly Header[] | undefined;
  newTimestamp: number | undefined;
  earlier: Version | undefined;
  private node = MISSING;

  constructor(readonly input: InputRecord) {
    this.json = input.json;
  }

  get topic(): string {
    return this.input.topic;
  }

  get partition(): number {
    return this.input.partition;
  }

  get offset(): number {
    return this.input.reader.offset;
  }

  get timestamp(): number {
    return this.newTimestamp ?? this.input.reader.timestamp;
  }

  get now(): number {
    return this.input.now;
  }

  get schema(): SourceSchema | undefined {
    return this.input.schema;
  }

  get types(): ReadonlyMap<JsonNode, ColumnType> {
    return this.input.types;
  }

  /** Notes the column that suits a node, and returns the node. */
  typed(node: JsonNode, type: ColumnType | undefined): JsonNode {
    if (type) this.input.types.set(node, type);
    return node;
  }

  typeOf(node: JsonNode): ColumnType | undefined {
    const { types } = this.input;
    return types.size > 0 ? types.get(node) : undefined;
  }

  key(): Buffer | null {
    return this.newKey === undefined ? this.input.key() : this.newKey;
  }

  headers(): readonly Header[] {
    return this.newHeaders ?? this.input.reader.headers();
  }

  /** MISSING for a tombstone. */
  root(): JsonNode {
    if (!this.edited) return this.input.root();
    if (this.node === MISSING && this.form === 'bytes') {
      this.node = this.json.addJson(this.bytes, this.start, this.end);
    }
    return this.node;
  }

  sourceRoot(): JsonNode {
    return this.input.root();
  }

  writeJson(out: ByteWriter, part = this.root()): void {
    const start = out.length;
    this.json.write(part, out);
    if (this.json.isAscii() || isUtf8(out.views.range(start, out.length))) return;
    throw new PenstockError(
      'record.not-utf8',
      'The value has bytes that are not UTF-8, which readers of JSON refuse. ' +
        'The formats `lines` and `envelope` keep them',
    );
  }

  /** Becomes the source's record, untouched. */
  load(): this {
    const { reader, utf8 } = this.input;
    const { bytes, valueStart, valueLength } = reader;
    this.form = valueLength < 0 ? 'tombstone' : 'bytes';
    this.bytes = utf8 ?? bytes;
    this.start = utf8 ? 0 : valueStart;
    this.end = utf8 ? utf8.length : valueStart + valueLength;
    this.edited = false;
    this.earlier = undefined;
    this.newKey = this.newHeaders = this.newTimestamp = undefined;
    return this;
  }

  /** Leaves out what surrounds the source's JSON in hand. */
  narrow(): this {
    this.start = this.input.start;
    this.end = this.input.end;
    return this;
  }

  clone(): Row {
    return Object.assign(new Row(this.input), this);
  }

  setRoot(node: JsonNode): void {
    this.form = 'json';
    this.replace(node);
  }

  /** `null` makes a tombstone. */
  setBytes(bytes: Buffer | null): void {
    this.form = bytes ? 'bytes' : 'tombstone';
    this.bytes = bytes ?? NO_BYTES;
    this.start = 0;
    this.end = this.bytes.length;
    this.replace(MISSING);
  }

  private replace(node: JsonNode): void {
    if (this.edited && this.node !== MISSING) {
      this.earlier = { root: this.node, earlier: this.earlier };
    }
    this.node = node;
    this.edited = true;
  }
}

/** A reusable list of one record's rows. */
export class Rows {
  count = 0;
  private readonly items: Row[] = [];

  at(index: number): Row {
    return this.items[index]!;
  }

  add(row: Row): void {
    if (this.count === MAX_OUTPUTS_PER_RECORD) throw tooManyOutputs();
    this.items[this.count++] = row;
  }

  /** Lets go of the rows. */
  trim(): void {
    this.count = this.items.length = 0;
  }
}
