import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { hasCode, PenstockError, messageOf } from '../../base/errors.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { SourceSchema } from '../columns/types.js';
import type { Decoder } from '../decoder.js';
import { RegisteredDecoder } from '../registry/decoder.js';
import { isFramed } from '../registry/schemas.js';
import type { RegistrySettings } from '../registry/settings.js';
import { AvroToColumns } from './columns.js';
import { invalidAvro } from './input.js';
import { AvroToJson } from './json.js';
import { columnTypeOf, parseAvroSchemas } from './schema.js';

/** Reads the values of one schema, which have no header. */
export class AvroDecoder implements Decoder {
  private readonly schema: SourceSchema;
  private readonly toJson: AvroToJson;
  private readonly toColumns: AvroToColumns;

  /** @param texts The schema's, after those that it refers to. */
  constructor(
    texts: string[],
    private readonly isRegistered = false,
  ) {
    const type = parseAvroSchemas(texts);
    this.schema = { type: columnTypeOf(type) };
    this.toJson = new AvroToJson(type, isRegistered);
    this.toColumns = new AvroToColumns(type, this.schema.type, this.toJson);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): SourceSchema {
    try {
      this.toJson.write(bytes, start, end, out);
      return this.schema;
    } catch (error) {
      const mayBeFramed = !this.isRegistered && isFramed(bytes, start, end);
      if (!mayBeFramed || !hasCode(error, 'record.invalid-avro')) throw error;
      const cure = "If it has a Schema Registry's header, set `avro.registry`";
      throw new PenstockError('record.invalid-avro', `${messageOf(error)}. ${cure}`);
    }
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    return this.toColumns.fill(bytes, start, end, table, tree);
  }
}

export function registeredAvro(settings: RegistrySettings): Decoder {
  const compilers = { AVRO: (texts: string[]) => new AvroDecoder(texts, true) };
  return new RegisteredDecoder(settings, compilers, invalidAvro);
}
