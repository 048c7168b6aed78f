import { PenstockError } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Stamp } from '../columns/gatherer.js';
import { PlainValues } from '../columns/plain.js';
import { columnPieces, rowsOfText } from '../columns/segments.js';
import { splitRows } from '../columns/split.js';
import type { Table, Vector } from '../columns/table.js';
import type { ChunkContext, OutputRecord, Part } from '../encoder.js';
import type { PartitionSpec } from './metadata.js';
import { Partitioner } from './partitioner.js';
import { isPositionColumn, POSITION_COLUMNS } from './positions.js';

/** The vectors of a table that each row is checked against. */
interface Layout {
  table: Table;
  positions: Vector[];
  required: Vector[];
}

const shared = new PlainValues();
const layouts = new WeakMap<Table, Layout>();

/** One table's rows in a chunk. It gives them their position, and parts them by partition. */
export class TableRows implements Stamp {
  readonly partitioner: Partitioner;
  /** Of the rows that wait as JSON. */
  private readonly texts: { group: number; offset: number }[] = [];
  private keptTexts = 0;
  private layout: Layout | undefined;

  constructor(
    private readonly chunk: ChunkContext,
    spec: PartitionSpec,
  ) {
    this.partitioner = new Partitioner(spec);
  }

  row(table: Table, offset: number): PenstockError | undefined {
    const { positions, required } =
      this.layout?.table === table ? this.layout : (this.layout = layoutOf(table));
    const slot = table.rows - 1;
    for (const { count, slots, name } of positions) {
      if (count > 0 && slots[count - 1] === slot) return ownField(name);
    }
    const offsets = positions[2]!;
    offsets.add(slot);
    offsets.values.long(offset);
    // Every earlier row had them all, so counting is enough.
    for (const { count, parent, path } of required) {
      if (count === parent!.count) continue;
      const message = `the table requires the column "${path}", and the record has no value for it`;
      return new PenstockError('record.missing-field', message);
    }
    return undefined;
  }

  text(table: Table, record: OutputRecord, out: ByteWriter): void {
    const { json, topic, partition, offset } = record;
    const root = record.root();
    const count = json.count(root);
    for (let index = 0; index < count; index++) {
      // Only a null gets this far, but the text would have its name twice.
      const name = json.text(json.nameAt(root, index));
      if (isPositionColumn(name)) throw ownField(name);
    }
    const members = JSON.stringify({ _topic: topic, _topic_partition: partition, _offset: offset });
    out.length--;
    out.text((count > 0 ? ',' : '') + members.slice(1));
    this.texts.push({ group: this.groupsOf(table, table.rows - 1)[0]!, offset });
  }

  accept(): void {
    this.keptTexts = this.texts.length;
  }

  rollBack(): void {
    this.texts.length = this.keptTexts;
  }

  /** @param spare Has the same columns, and is written over. */
  *parts(table: Table, spare: Table, text: Buffer): Generator<Part> {
    const { partitioner } = this;
    const waiting = new Map<number, { pieces: Uint8Array[]; offsets: number[] }>();
    rowsOfText(text).forEach((piece, index) => {
      const { group, offset } = this.texts[index]!;
      const rows = waiting.get(group) ?? { pieces: [], offsets: [] };
      waiting.set(group, rows);
      rows.pieces.push(piece);
      rows.offsets.push(offset);
    });

    const partOf = (group: number, rows?: Table): Part => {
      const { pieces = [], offsets = [] } = waiting.get(group) ?? {};
      waiting.delete(group);
      const offsetOf = (row: number): number =>
        Number(layoutOf(rows!).positions[2]!.values.words.getBigInt64(8 * row, true));
      return {
        pieces: rows ? [...columnPieces(rows), ...pieces] : pieces,
        variant: partitioner.variants[group]!,
        records: (rows?.rows ?? 0) + offsets.length,
        firstOffset: rows ? offsetOf(0) : offsets[0]!,
        lastOffset: offsets.at(-1) ?? offsetOf(rows!.rows - 1),
      };
    };
    for (const [group, rows] of splitRows(table, this.groupsOf(table), spare)) {
      yield partOf(group, rows);
    }
    for (const group of waiting.keys()) yield partOf(group);
  }

  /** What all rows share is filled in only now, at once. */
  private groupsOf(table: Table, first?: number): Int32Array {
    const [topics, partitions] = layoutOf(table).positions as [Vector, Vector];
    shared.reset();
    const mark = shared.openBytes();
    shared.text(this.chunk.topic);
    shared.closeBytes(mark);
    topics.fillWith(shared.view());
    shared.reset();
    // Another engine may have promoted it.
    if (partitions.type.kind === 'int') shared.int32(this.chunk.partition);
    else shared.long(this.chunk.partition);
    partitions.fillWith(shared.view());
    return this.partitioner.groupsOf(table, first);
  }
}

function layoutOf(table: Table): Layout {
  const { root } = table;
  const layout = layouts.get(table) ?? {
    table,
    positions: POSITION_COLUMNS.map(({ name }) => root.children.find((one) => one.name === name)!),
    required: requiredIn(root).filter(({ path }) => !isPositionColumn(path)),
  };
  layouts.set(table, layout);
  return layout;
}

function requiredIn({ children }: Vector): Vector[] {
  return children.flatMap((one) => [...(one.type.isRequired ? [one] : []), ...requiredIn(one)]);
}

function ownField(name: string): PenstockError {
  return new PenstockError(
    'record.repeated-field',
    `the table's column "${name}" holds the record's position; rename the field of that name`,
  );
}
