import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Engine } from '../test/support/iceberg/engines.js';
import { classPathOf, runJavaTool } from '../test/support/kafka/java.js';
import type { Digest } from './digest.js';
import { localFile } from './outputs.js';
import { LONGEST_SCAN_MS } from './results.js';

export interface TableReading {
  format: 'table';
  name: string;
  /** Those that both programs write. */
  columns: string[];
}

/** Iceberg's Flink sink, with the Flink that it was built for. */
export const icebergClassPath = () =>
  classPathOf('flink-iceberg', new URL('flink/iceberg/', import.meta.url), [
    new URL('flink/java/Job.java', import.meta.url),
  ]);

/** The files and rows of a table's current snapshot, as Iceberg's own library reads them. */
export async function readTable(folder: string, { name, columns }: TableReading) {
  const args = ['-cp', await icebergClassPath(), 'TableContents', join(folder, name), `${columns}`];
  const { stdout } = await runJavaTool('java', args);
  const { committedAt, uris, digest } = JSON.parse(stdout) as {
    committedAt: number;
    uris: string[];
    digest: Digest;
  };
  const files = uris.map((uri) => ({
    ...localFile(uri, uri.replace(/^file:\/*/, '/')),
    committedAt,
  }));
  return { files, digest, scanMs: await timeScan(folder, { name, columns }, digest.records) };
}

/** The time that DuckDB takes over every value, on one thread. */
async function timeScan(
  folder: string,
  { name, columns }: Omit<TableReading, 'format'>,
  records: number,
) {
  const duck = await Engine.readers(folder);
  const sql = `SELECT count(*) AS rows, bit_xor(hash(${columns})) FROM iceberg_scan('${join(folder, name)}')`;
  const timed = async () => {
    const start = performance.now();
    const [found] = await duck.sql(sql);
    assert.equal(found!.rows, `${records}`, 'the rows that DuckDB finds');
    return performance.now() - start;
  };
  try {
    await duck.sql('SELECT 1');
    return await Promise.race([timed(), delay(LONGEST_SCAN_MS, LONGEST_SCAN_MS, { ref: false })]);
  } finally {
    await duck.end();
  }
}
