import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { withTemporaryFolder } from '../../src/base/temporary-folder.js';

const database = await DuckDBInstance.create(':memory:', {
  threads: '1',
  autoinstall_known_extensions: 'false',
});

export const TABLE = 'read_parquet($file, union_by_name = true)';

type Files = Uint8Array | Uint8Array[];

/** Runs SQL in which `$file` names the files that hold these bytes, in order. */
export async function queryParquet(files: Files, sql: string) {
  const directory = mkdtempSync(join(tmpdir(), 'penstock-parquet-'));
  const connection = await database.connect();
  try {
    const file = join(directory, '*.parquet');
    for (const [index, bytes] of [files].flat().entries()) {
      writeFileSync(file.replace('*', String(index).padStart(4, '0')), bytes);
    }
    await connection.run(`SET TimeZone = 'UTC'`);
    return await connection.runAndReadAll(sql, sql.includes('$file') ? { file } : undefined);
  } finally {
    connection.closeSync();
    rmSync(directory, { recursive: true });
  }
}

/** What DuckDB writes for a query, in which `$file` is as above. */
export async function writeParquet(files: Files, query: string, options = '') {
  return withTemporaryFolder('parquet', async (folder) => {
    const path = join(folder, 'out');
    const copy = `COPY (${query}) TO '${path}' (FORMAT parquet${options && `, ${options}`})`;
    await queryParquet(files, copy);
    return readFileSync(path);
  });
}

/** Each column as its SQL type followed by its values as text. */
export async function columnsOf(files: Files) {
  const types = await queryParquet(files, `DESCRIBE FROM ${TABLE}`);
  const values = await queryParquet(files, `SELECT COLUMNS(*)::VARCHAR FROM ${TABLE}`);
  const columns = values.getColumnsJS() as (string | null)[][];
  return Object.fromEntries(
    types.getRowsJS().map(([name, type], index) => [name, [type, ...columns[index]!]]),
  ) as Record<string, (string | null)[]>;
}
