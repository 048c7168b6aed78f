// Where a table's rows came from.
import { nameOf, type TopicPartition } from '../../base/partition.js';
import type { Table } from '../../formats/columns/table.js';
import { currentSchema, currentSnapshot } from '../../formats/iceberg/metadata.js';
import { POSITION_COLUMNS } from '../../formats/iceberg/positions.js';
import { deserialize } from '../../formats/iceberg/values.js';
import { liveFiles } from '../../sink/targets/table/snapshot-files.js';
import type { IcebergTable } from '../../sink/targets/table/table.js';
import { cellsOf, type Scan, scanTable } from '../rows/scan.js';

const COLUMNS = POSITION_COLUMNS.map(({ name }) => name);
const [TOPIC, PARTITION, OFFSET] = COLUMNS as [string, string, string];

/** The rows of a partition from an offset on. */
export interface RowsFromOffset {
  partition: TopicPartition;
  from: number;
}

/** Shows each row of the current snapshot that is in one of the tails. It reads the table once. */
export async function visitRows<Wanted extends RowsFromOffset>(
  table: IcebergTable,
  tails: Wanted[],
  visit: (tail: Wanted, offset: number) => void,
): Promise<void> {
  if (tails.length === 0) return;
  const byName = new Map(tails.map((tail) => [nameOf(tail.partition), tail]));
  for await (const { rows } of scanTable(table, { columns: COLUMNS, ranges: rangesOf(tails) })) {
    eachPosition(rows, byName, (tail, offset) => offset >= tail.from && visit(tail, offset));
  }
}

/** What the position columns of the tails' rows lie within. */
export function rangesOf(
  tails: RowsFromOffset[],
  lastOffset = Number.MAX_SAFE_INTEGER,
): NonNullable<Scan['ranges']> {
  const topics = tails.map(({ partition }) => partition.topic).sort();
  return {
    [TOPIC]: [topics[0]!, topics.at(-1)!],
    [PARTITION]: spanOf(tails.map(({ partition }) => partition.partition)),
    [OFFSET]: spanOf([...tails.map(({ from }) => from), lastOffset]),
  };
}

/** Goes through the rows whose partition has its name in `byName`. */
export function eachPosition<Wanted>(
  rows: Table,
  byName: Map<string, Wanted>,
  visit: (own: Wanted, offset: number, row: number) => void,
): void {
  const topics = cellsOf(rows, TOPIC) as string[];
  const partitions = cellsOf(rows, PARTITION) as number[];
  let own: Wanted | undefined;
  for (const [row, offset] of cellsOf(rows, OFFSET).entries()) {
    const [topic, partition] = [topics[row]!, partitions[row]!];
    if (topic !== topics[row - 1] || partition !== partitions[row - 1]) {
      own = byName.get(nameOf({ topic, partition }));
    }
    // Other writers' rows have none.
    if (own && typeof offset === 'number') visit(own, offset, row);
  }
}

/** For each partition, the offset after its last row in the table, or 0. */
export async function endsOf(table: IcebergTable, partitions: TopicPartition[]): Promise<number[]> {
  const { fields } = currentSchema(table.metadata);
  const columns = COLUMNS.map((name) => fields.find((field) => field.name === name));
  const tails = new Map(partitions.map((partition) => [nameOf(partition), { partition, from: 0 }]));
  // A file that was never merged has one partition, and its bounds spare reading older ones.
  for await (const file of liveFiles(table, currentSnapshot(table.metadata))) {
    const [topic, partition, offset] = columns.map((field) => {
      const { lower, upper } = file.columns.find(({ id }) => id === field?.id) ?? {};
      const isKnown = upper !== undefined && (lower === upper || field?.name === OFFSET);
      return isKnown ? deserialize(field!.type as string, upper) : undefined;
    });
    const tail = tails.get(nameOf({ topic: topic as string, partition: Number(partition) }));
    if (tail && offset !== undefined) tail.from = Math.max(tail.from, Number(offset) + 1);
  }
  await visitRows(table, [...tails.values()], (tail, offset) => (tail.from = offset + 1));
  return [...tails.values()].map(({ from }) => from);
}

function spanOf(numbers: number[]): [number, number] {
  return [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
}
