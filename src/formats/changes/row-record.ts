import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { JsonDocument } from '../../base/json/document.js';
import { type JsonNode, MISSING } from '../../base/json/view.js';
import type { Header } from '../../kafka/batches/header.js';
import type { SourceSchema } from '../columns/types.js';
import type { OutputRecord } from '../encoder.js';

/** A row inside a change, as a record by itself. */
export class RowRecord implements OutputRecord {
  readonly form = 'json';
  readonly bytes: Buffer = Buffer.alloc(0);
  readonly start = 0;
  readonly end = 0;
  schema: SourceSchema | undefined;
  private whole!: OutputRecord;
  private node = MISSING;
  private source = MISSING;

  /** `source` is the row as it was before the transforms, which has that schema. */
  of(whole: OutputRecord, row: JsonNode, schema?: SourceSchema, source = row): this {
    this.whole = whole;
    this.node = row;
    this.schema = schema;
    this.source = source === MISSING ? row : source;
    return this;
  }

  get topic(): string {
    return this.whole.topic;
  }

  get partition(): number {
    return this.whole.partition;
  }

  get offset(): number {
    return this.whole.offset;
  }

  get timestamp(): number {
    return this.whole.timestamp;
  }

  get now(): number {
    return this.whole.now;
  }

  get edited(): boolean {
    return this.whole.edited;
  }

  get types(): OutputRecord['types'] {
    return this.whole.types;
  }

  get json(): JsonDocument {
    return this.whole.json;
  }

  key(): Buffer | null {
    return this.whole.key();
  }

  headers(): readonly Header[] {
    return this.whole.headers();
  }

  root(): JsonNode {
    return this.node;
  }

  sourceRoot(): JsonNode {
    return this.source;
  }

  writeJson(out: ByteWriter, node = this.node): void {
    this.whole.writeJson(out, node);
  }
}
