import { DuckDBInstance, quotedIdentifier, quotedString } from '@duckdb/node-api';
import { MiB } from '../../base/units.js';
import { storedColumns, UNIT_DIGITS, type Column, type ColumnType } from '../columns/types.js';

export interface CopyJob {
  /** JSON lines that fit `columns`, in the form that `rowRewrite` gives them. */
  rowsPath: string;
  rowLengthBound: number;
  columns: Column[];
  outputPath: string;
  codec: 'none' | 'snappy' | 'gzip' | 'zstd';
  /** For zstd; DuckDB's other codecs have no levels. */
  level: number;
  rowGroupBytes: number;
  /** The memory that rows may take beyond what their size explains. */
  spareBytes: number;
}

/** Narrow rows still get several groups, which readers skip or share out. */
const MAX_ROW_GROUP_ROWS = 1_000_000;

const PLAIN_SQL_TYPES = {
  string: 'VARCHAR',
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  time: 'TIME',
} as const;

/** Binary and JSON columns are `read` as text, and become what is `stored` by a cast. */
function sqlType(type: ColumnType, stage: 'read' | 'stored'): string {
  switch (type.kind) {
    case 'struct': {
      const fields = storedColumns(type).map(
        (f) => `${quotedIdentifier(f.name)} ${sqlType(f.type, stage)}`,
      );
      return `STRUCT(${fields.join(', ')})`;
    }
    case 'list':
      return `${sqlType(type.element, stage)}[]`;
    case 'map':
      return `MAP(VARCHAR, ${sqlType(type.element, stage)})`;
    case 'decimal':
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case 'timestamp':
      if (type.allIntegers) return 'BIGINT';
      return `${type.local ? 'TIMESTAMP' : 'TIMESTAMPTZ'}${type.nanos ? '_NS' : ''}`;
    case 'binary':
      return stage === 'read' ? 'VARCHAR' : 'BLOB';
    case 'json':
      return stage === 'read' ? 'VARCHAR' : 'JSON';
    default:
      return PLAIN_SQL_TYPES[type.kind];
  }
}

function storedValue({ name, type }: Column): string {
  const value = `spool.${quotedIdentifier(name)}`;
  if (type.kind !== 'timestamp' || !type.allIntegers) {
    return `CAST(${value} AS ${sqlType(type, 'stored')})`;
  }
  const micros = `${value} * ${10 ** (UNIT_DIGITS.us - UNIT_DIGITS[type.unit!])}`;
  return type.local ? `make_timestamp(${micros})` : `make_timestamptz(${micros})`;
}

function copyStatement(job: CopyJob): string {
  const read = job.columns.map(
    ({ name, type }) => `${quotedString(name)}: ${quotedString(sqlType(type, 'read'))}`,
  );
  const stored = job.columns.map(
    (column) => `${storedValue(column)} AS ${quotedIdentifier(column.name)}`,
  );
  const pathWithoutGlobs = job.rowsPath.replace(/[*?[]/g, '[$&]');
  return `
    COPY (
      SELECT ${stored.join(', ')}
      FROM read_json(
        ${quotedString(pathWithoutGlobs)}, columns = {${read.join(', ')}},
        format = 'newline_delimited', records = true, compression = 'uncompressed',
        hive_partitioning = false, maximum_object_size = ${Math.max(job.rowLengthBound, MiB)}
      ) AS spool
    ) TO ${quotedString(job.outputPath)} (
      FORMAT parquet, USE_TMP_FILE false,
      COMPRESSION ${job.codec === 'none' ? 'uncompressed' : job.codec},
      ${job.codec === 'zstd' ? `COMPRESSION_LEVEL ${job.level},` : ''}
      ROW_GROUP_SIZE ${MAX_ROW_GROUP_ROWS}, ROW_GROUP_SIZE_BYTES ${job.rowGroupBytes}
    )`;
}

/** Each file gets a database of its own, so all of its memory goes back when it is done. */
export async function copyToParquet(job: CopyJob): Promise<void> {
  const database = await DuckDBInstance.create(':memory:', {
    threads: '1',
    async_threads: '0',
    preserve_insertion_order: 'true',
    // Otherwise the allocator holds on to several finished row groups.
    allocator_flush_threshold: '1MiB',
    allocator_bulk_deallocation_flush_threshold: '1MiB',
    memory_limit: `${memoryLimit(job)}B`,
    temp_directory: `${job.rowsPath}.tmp`,
    enable_external_file_cache: 'false',
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
  });
  try {
    const connection = await database.connect();
    try {
      await connection.run(copyStatement(job));
    } finally {
      connection.closeSync();
    }
  } finally {
    database.closeSync();
  }
}

function memoryLimit({ rowGroupBytes, rowLengthBound, spareBytes }: CopyJob): number {
  return 4 * rowGroupBytes + 32 * rowLengthBound + spareBytes;
}

export function isOutOfMemory(error: unknown): boolean {
  return error instanceof Error && error.message.startsWith('Out of Memory');
}
