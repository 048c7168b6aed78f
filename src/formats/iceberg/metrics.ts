// What a manifest says of a file's columns, from what its footer says of their chunks.
import { isUtf8 } from 'node:buffer';
import type { ColumnMetaData, SchemaElement, SchemaTree } from 'hyparquet';
import { getSchemaPath } from 'hyparquet/src/schema.js';
import { unconvertMinMax } from 'hyparquet-writer/src/unconvert.js';
import { sum } from '../../base/collections.js';
import type { Statistics } from '../parquet/write/bounds.js';
import { MAGIC, type Note } from '../parquet/write/footer.js';
import { type ColumnMetrics, type FileMetrics, MEASURED_COLUMNS } from './data-file.js';
import { isPositionColumn } from './positions.js';

/** In characters for text, and else in bytes, as is Iceberg's default. */
const BOUND_LENGTH = 16;

const LAST_CHARACTER = 0x10ffff;
const SURROGATES = { first: 0xd800, count: 0x800 };

type Value = NonNullable<Statistics['min_value']>;

export function metricsOf(schema: SchemaElement[], groups: Note): FileMetrics {
  const columns: ColumnMetrics[] = [];
  let index = 0;
  function visit({ element, children, path }: SchemaTree, isRepeated: boolean): void {
    isRepeated ||= element.repetition_type === 'REPEATED';
    if (!element.type) return children.forEach((child) => visit(child, isRepeated));
    const own = index++;
    if (own >= MEASURED_COLUMNS && !(path.length === 1 && isPositionColumn(path[0]!))) return;
    const chunks = groups.map((group) => group.chunks[own]!);
    // Below a list, Parquet counts an empty one as a null value.
    const values = isRepeated ? {} : { ...countsOf(chunks), ...boundsOf(element, chunks) };
    columns.push({ id: element.field_id!, size: sizeOf(chunks), ...values });
  }
  visit(getSchemaPath(schema, [])[0]!, false);

  let offset = MAGIC.length;
  const splits = groups.map(({ chunks }) => (offset += sizeOf(chunks)) - sizeOf(chunks));
  return { columns, splits };
}

function sizeOf(chunks: ColumnMetaData[]): number {
  return sum(chunks, (chunk) => Number(chunk.total_compressed_size));
}

function countsOf(chunks: ColumnMetaData[]): Partial<ColumnMetrics> {
  const total = (name: 'null_count' | 'nan_count'): number =>
    sum(chunks, ({ statistics }: { statistics?: Statistics }) => Number(statistics?.[name] ?? NaN));
  const [nulls, nans] = [total('null_count'), total('nan_count')];
  return {
    values: sum(chunks, (chunk) => Number(chunk.num_values)),
    ...(nulls >= 0 && { nulls }),
    ...(nans >= 0 && chunks.length > 0 && { nans }),
  };
}

function boundsOf(element: SchemaElement, chunks: ColumnMetaData[]): Partial<ColumnMetrics> {
  let least: Value | undefined;
  let greatest: Value | undefined;
  for (const { statistics: { min_value, max_value, null_count } = {}, num_values } of chunks) {
    if (null_count === num_values) continue;
    if (min_value === undefined || max_value === undefined) return {};
    if (least === undefined || isLess(min_value, least)) least = min_value;
    if (greatest === undefined || isLess(greatest, max_value)) greatest = max_value;
  }
  if (least === undefined || greatest === undefined) return {};
  const lower = serialize(least, element, false)?.toString('base64');
  const upper = serialize(greatest, element, true)?.toString('base64');
  return lower === undefined || upper === undefined ? {} : { lower, upper };
}

function isLess(a: Value, b: Value): boolean {
  return a instanceof Uint8Array && b instanceof Uint8Array ? Buffer.compare(a, b) < 0 : a < b;
}

function serialize(value: Value, element: SchemaElement, isUpper: boolean): Buffer | undefined {
  if (value instanceof Uint8Array) {
    const bytes = Buffer.from(value);
    if (element.converted_type === 'UTF8') return cutText(bytes, isUpper);
    if (bytes.length <= BOUND_LENGTH) return bytes;
    // Not every reader takes a value of a fixed length that has been cut.
    return element.type === 'BYTE_ARRAY' ? cutBytes(bytes, isUpper) : undefined;
  }
  // Parquet serializes numbers alike, but that a decimal's bytes are then as few as can be.
  const bytes = Buffer.from(unconvertMinMax(value, element, isUpper)!);
  if (element.converted_type !== 'DECIMAL') return bytes;
  let start = 0;
  while (start + 1 < bytes.length && bytes.readInt8(start) === bytes.readInt8(start + 1) >> 7) {
    start++;
  }
  return bytes.subarray(start);
}

function cutBytes(bytes: Buffer, isUpper: boolean): Buffer | undefined {
  const kept = [...bytes.subarray(0, BOUND_LENGTH)];
  const bound = isUpper ? roundedUp(kept, 0xff) : kept;
  return bound && Buffer.from(bound);
}

/** The bytes may end within a character, but not within those that are kept. */
function cutText(bytes: Buffer, isUpper: boolean): Buffer | undefined {
  let end = 0;
  for (let count = 0; count < BOUND_LENGTH && end < bytes.length; count++) {
    do end++;
    while (end < bytes.length && bytes[end]! >> 6 === 0b10);
  }
  const kept = bytes.subarray(0, end);
  if (!isUtf8(kept)) return undefined;
  if (!isUpper || end === bytes.length) return kept;
  const codes = Array.from(kept.toString(), (character) => character.codePointAt(0)!);
  const bound = roundedUp(codes, LAST_CHARACTER)?.map((code) =>
    code === SURROGATES.first ? code + SURROGATES.count : code,
  );
  return bound && Buffer.from(String.fromCodePoint(...bound));
}

/** The least sequence above all that begin with these units, if there is one. */
function roundedUp(units: number[], greatest: number): number[] | undefined {
  const last = units.findLastIndex((unit) => unit < greatest);
  return last < 0 ? undefined : [...units.slice(0, last), units[last]! + 1];
}
