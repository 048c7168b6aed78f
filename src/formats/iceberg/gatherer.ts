import { CHUNK_OUTPUT_BYTES } from '../../base/record-limits.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { ColumnGatherer, type Rows } from '../columns/gatherer.js';
import type { ChunkContext, OutputRecord, Part, Shapes } from '../encoder.js';
import type { Shape } from '../schema/shape.js';
import type { PartitionSpec } from './metadata.js';
import { badTable } from './names.js';
import { TableRows } from './table-rows.js';

/** A chunk that will come again ends once so many rows have shown their shape. */
const UNKNOWN_ROW_BYTES = CHUNK_OUTPUT_BYTES / 2000;

/** Gathers rows for tables. A folder is a table's name, and a variant one of its partitions. */
export class TableGatherer extends ColumnGatherer {
  private chunk!: ChunkContext;
  private readonly unknown = new Set<string>();

  override begin(chunk: ChunkContext): void {
    super.begin(chunk);
    this.chunk = chunk;
    this.unknown.clear();
  }

  override encode(record: OutputRecord, out: ByteWriter, name: string): string {
    super.encode(record, out, name);
    if (!this.last!.rows.stamp && !this.isShown) this.byteLength += UNKNOWN_ROW_BYTES;
    return '';
  }

  override partsOf(name: string, text: Buffer): Iterable<Part> {
    const { stamp, table, subject } = this.folders.get(name)!;
    if (stamp instanceof TableRows && !stamp.partitioner.isInDoubt) {
      return stamp.parts(table!, subject.tables[0]!, text);
    }
    if (this.isShown) return super.partsOf(name, text);
    this.unknown.add(name);
    return [];
  }

  override finish(): Shapes {
    const tableShapes = new Map<string, Shape>();
    for (const [name, { subject }] of this.folders) {
      if (subject.survey) tableShapes.set(name, subject.survey.shape.root);
    }
    super.finish();
    if (this.unknown.size === 0) return tableShapes.size > 0 ? { tableShapes } : {};
    return { unknownTables: new Map([...this.unknown].map((one) => [one, tableShapes.get(one)])) };
  }

  protected override placeOf(name: string): Pick<Rows, 'subject' | 'stamp'> {
    const { tables, isFull } = this.chunk.schema ?? {};
    const schema = tables?.get(name);
    if (schema?.refusal) throw badTable(schema.refusal);
    if (!schema && isFull) {
      throw badTable(`the table ${name} would be one more than \`sink.table.limit\` allows`);
    }
    const spec = schema?.spec && (JSON.parse(schema.spec) as PartitionSpec);
    const stamp = spec && !this.isShown ? new TableRows(this.chunk, spec) : undefined;
    return { subject: this.addSubject(`table ${name}`, schema), stamp };
  }
}
