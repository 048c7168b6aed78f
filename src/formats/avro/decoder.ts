import { LRUCache } from 'lru-cache';
import { messageOf, PenstockError } from '../../base/errors.js';
import { sum } from '../../base/collections.js';
import { MiB, SECOND } from '../../base/units.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { SourceSchema } from '../columns/types.js';
import { AvroToColumns } from './columns.js';
import { invalidAvro } from './input.js';
import { AvroToJson } from './json.js';
import { SchemaRegistry, unusableSchema } from './registry.js';
import { columnTypeOf, parseAvroSchemas } from './schema.js';
import type { AvroSettings } from './settings.js';
import type { Decoded, Decoder } from '../decoder.js';

/** A zero byte, then the schema's id in four. */
const HEADER_BYTES = 5;

const MAX_CACHED_SCHEMAS = 1000;
const MAX_CACHED_TEXT = 8 * MiB;
/** Long enough to spare the registry a request for each bad record. */
const REFUSAL_LIFETIME = 5 * SECOND;

interface WriterSchema extends SourceSchema {
  readonly toJson: AvroToJson;
  readonly toColumns: AvroToColumns;
}

/** Reads each value with the schema that wrote it, so versions can be mixed freely. */
export class AvroDecoder implements Decoder {
  private readonly registry: SchemaRegistry;
  private readonly schemas = new LRUCache<number, WriterSchema>({
    max: MAX_CACHED_SCHEMAS,
    maxSize: MAX_CACHED_TEXT,
  });
  private readonly refusals = new LRUCache<number, PenstockError>({
    max: MAX_CACHED_SCHEMAS,
    ttl: REFUSAL_LIFETIME,
  });
  private last: { id: number; schema: WriterSchema } | undefined;

  constructor(settings: AvroSettings) {
    this.registry = new SchemaRegistry(settings);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded {
    if (end - start < HEADER_BYTES || bytes[start] !== 0) {
      throw invalidAvro('it does not start with a zero byte and a schema id');
    }
    const id = bytes.readInt32BE(start + 1);
    const schema = this.schemaOf(id);
    if (!schema) return this.load(id);
    schema.toJson.write(bytes, start + HEADER_BYTES, end, out);
    return schema;
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    if (end - start < HEADER_BYTES || bytes[start] !== 0) return false;
    const schema = this.schemaOf(bytes.readInt32BE(start + 1));
    return !!schema && schema.toColumns.fill(bytes, start + HEADER_BYTES, end, table, tree);
  }

  private schemaOf(id: number): WriterSchema | undefined {
    if (id === this.last?.id) return this.last.schema;
    const schema = this.schemas.get(id);
    if (schema) this.last = { id, schema };
    return schema;
  }

  private async load(id: number): Promise<void> {
    const refusal = this.refusals.get(id);
    if (refusal) throw refusal;
    try {
      const texts = await this.registry.schemaTexts(id);
      const textLength = 1 + sum(texts, ({ length }) => length);
      this.schemas.set(id, compile(id, texts), { size: Math.min(textLength, MAX_CACHED_TEXT) });
    } catch (error) {
      if (error instanceof PenstockError && !error.retryable) this.refusals.set(id, error);
      throw error;
    }
  }
}

function compile(id: number, texts: string[]): WriterSchema {
  try {
    const type = parseAvroSchemas(texts);
    const [columns, toJson] = [columnTypeOf(type), new AvroToJson(type)];
    return { type: columns, toJson, toColumns: new AvroToColumns(type, columns, toJson) };
  } catch (error) {
    throw unusableSchema(id, messageOf(error));
  }
}
