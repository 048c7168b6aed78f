import { LRUCache } from 'lru-cache';
import { PenstockError } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { LF } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';
import { refuseRepeats, rowOf, unknownField, writeRereadable } from '../columns/row.js';
import { closeText, openText } from '../columns/segments.js';
import { NO_COLUMNS, type StructType } from '../columns/types.js';
import type { ChunkContext, Encoder, OutputRecord, Shapes } from '../encoder.js';
import { cover } from '../schema/cover.js';
import { NewColumns } from './new-columns.js';
import type { CsvOutputSettings } from './settings.js';
import { CsvTable } from './table.js';

/** Before a row's cells in a block: their length, their count, and the table's stamp for that. */
export const LABEL_BYTES = 12;
const KEPT_TABLES = 16;

/** Rows end with a line feed, and their variant is the header. */
export function declaredEncoder(settings: CsvOutputSettings, names: string[]): Encoder {
  const fields = names.map((name) => ({ name, type: { kind: 'string' as const } }));
  const table = new CsvTable(settings, { kind: 'struct', fields });
  return {
    encode(record, out) {
      const { json } = record;
      const root = rowOf(record);
      if (!table.match(json, root)) {
        const [stray] = table.strays;
        if (stray !== undefined) {
          throw unknownField(json.text(json.nameAt(root, stray)), 'add it to csv.columns');
        }
        throw new PenstockError(
          'record.no-fields',
          'a lone null would be an empty line, which readers skip: set csv.nullText',
        );
      }
      table.write(json, root, out);
      out.byte(LF);
      return table.header;
    },
  };
}

/**
 * Writes rows under the sink's schema, for the builder to pad to their file's header. A row that
 * needs a new column waits as JSON, and the chunk reports its shape.
 */
export class InferringEncoder implements Encoder {
  private readonly tables = new LRUCache<string, CsvTable>({ max: KEPT_TABLES });
  private key = '';
  private table!: CsvTable;
  private added: NewColumns | undefined;
  private isShown = false;

  constructor(private readonly settings: CsvOutputSettings) {}

  begin({ topic, schema }: ChunkContext): void {
    const text = schema?.columns;
    this.isShown = schema?.isShown ?? !schema;
    this.key = (this.isShown ? `${topic} ${text}` : text)!;
    const columns = (): StructType => (text ? (JSON.parse(text) as StructType) : NO_COLUMNS);
    this.turnTo(this.tables.get(this.key) ?? new CsvTable(this.settings, columns()));
  }

  encode(record: OutputRecord, out: ByteWriter): string {
    const { json } = record;
    const root = rowOf(record);
    let isCovered = this.table.match(json, root);
    if (!isCovered || this.table.strays.length > 0) {
      refuseRepeats(json, root);
      if ((this.added ??= new NewColumns(this.table)).add(json, root)) isCovered = false;
    }
    if (this.isShown) return this.show(json, root, isCovered, out);
    if (isCovered) this.writeCells(json, root, out);
    else this.writeJson(record, out);
    return '';
  }

  finish(): Shapes {
    return { shape: this.isShown ? undefined : this.added?.shape(this.settings.nullText) };
  }

  private writeCells(json: JsonDocument, root: JsonNode, out: ByteWriter): void {
    const { table } = this;
    const start = out.length;
    out.reserve(LABEL_BYTES);
    out.length += LABEL_BYTES;
    table.write(json, root, out);
    const { words, length } = out;
    words.setInt32(start, length - start - LABEL_BYTES, true);
    words.setInt32(start + 4, table.width, true);
    words.setInt32(start + 8, table.stamps[table.width]!, true);
  }

  private writeJson(record: OutputRecord, out: ByteWriter): void {
    const start = openText(out);
    writeRereadable(record, out);
    closeText(out, start);
  }

  /** With no sink to ask, the header grows here, and is the row's variant. */
  private show(json: JsonDocument, root: JsonNode, isCovered: boolean, out: ByteWriter): string {
    const { settings } = this;
    if (!isCovered) {
      const columns = cover(this.table.columns, this.added!.shape(settings.nullText)!);
      this.turnTo(new CsvTable(settings, columns));
      this.table.match(json, root);
    }
    this.table.write(json, root, out);
    out.byte(LF);
    return this.table.header;
  }

  private turnTo(table: CsvTable): void {
    this.tables.set(this.key, (this.table = table));
    this.added = undefined;
  }
}
