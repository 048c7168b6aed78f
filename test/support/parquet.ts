import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

const database = await DuckDBInstance.create(':memory:', {
  threads: '1',
  autoinstall_known_extensions: 'false',
});

/** Runs SQL in which `$file` is the path of a file that holds these bytes. */
export async function queryParquet(bytes: Uint8Array, sql: string) {
  const directory = mkdtempSync(join(tmpdir(), 'penstock-parquet-'));
  const connection = await database.connect();
  try {
    const file = join(directory, 'file.parquet');
    writeFileSync(file, bytes);
    await connection.run(`SET TimeZone = 'UTC'`);
    return await connection.runAndReadAll(sql, { file });
  } finally {
    connection.closeSync();
    rmSync(directory, { recursive: true });
  }
}

/** Each column as its SQL type followed by its values as text. */
export async function columnsOf(bytes: Uint8Array) {
  const types = await queryParquet(bytes, 'DESCRIBE FROM read_parquet($file)');
  const values = await queryParquet(bytes, 'SELECT COLUMNS(*)::VARCHAR FROM read_parquet($file)');
  const columns = values.getColumnsJS() as (string | null)[][];
  return Object.fromEntries(
    types.getRowsJS().map(([name, type], index) => [name, [type, ...columns[index]!]]),
  ) as Record<string, (string | null)[]>;
}
