import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { SourceSchema } from '../columns/types.js';
import { AvroToColumns } from './columns.js';
import { invalidAvro } from './input.js';
import { AvroToJson } from './json.js';
import { HEADER_BYTES, RegisteredSchemas } from './registered.js';
import { columnTypeOf, parseAvroSchemas } from './schema.js';
import type { AvroSettings } from './settings.js';
import type { Decoded, Decoder } from '../decoder.js';

interface WriterSchema extends SourceSchema {
  readonly toJson: AvroToJson;
  readonly toColumns: AvroToColumns;
}

/** Reads each value with the schema that wrote it, so versions can be mixed freely. */
export class AvroDecoder implements Decoder {
  private readonly schemas: RegisteredSchemas<WriterSchema>;

  constructor(settings: AvroSettings) {
    this.schemas = new RegisteredSchemas(settings, compile);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded {
    if (end - start < HEADER_BYTES || bytes[start] !== 0) {
      throw invalidAvro('it does not start with a zero byte and a schema id');
    }
    const id = bytes.readInt32BE(start + 1);
    const schema = this.schemas.get(id);
    if (!schema) return this.schemas.load(id);
    schema.toJson.write(bytes, start + HEADER_BYTES, end, out);
    return schema;
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    if (end - start < HEADER_BYTES || bytes[start] !== 0) return false;
    const schema = this.schemas.get(bytes.readInt32BE(start + 1));
    return !!schema && schema.toColumns.fill(bytes, start + HEADER_BYTES, end, table, tree);
  }
}

function compile(texts: string[]): WriterSchema {
  const type = parseAvroSchemas(texts);
  const [columns, toJson] = [columnTypeOf(type), new AvroToJson(type)];
  return { type: columns, toJson, toColumns: new AvroToColumns(type, columns, toJson) };
}
