import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { SourceSchema } from '../columns/types.js';
import type { Decoder } from '../decoder.js';
import { ProtoToColumns } from './columns.js';
import { ProtoToJson } from './json.js';
import { columnTypeOf, type ProtoMessage, type Times } from './types.js';

/** Reads the values of one message, which have no header. */
export class MessageDecoder implements Decoder {
  private readonly schema: SourceSchema;
  private readonly toJson: ProtoToJson;
  private readonly toColumns: ProtoToColumns;

  constructor(
    private readonly message: ProtoMessage,
    times: Times,
  ) {
    this.schema = { type: columnTypeOf(message, times) };
    this.toJson = new ProtoToJson(times);
    this.toColumns = new ProtoToColumns(message, this.schema.type, this.toJson, times);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): SourceSchema {
    this.toJson.write(this.message, bytes, start, end, out);
    return this.schema;
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    return this.toColumns.fill(bytes, start, end, table, tree);
  }
}
