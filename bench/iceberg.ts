import { join } from 'node:path';
import { classPathOf, runJavaTool } from '../test/support/kafka/java.js';
import type { Digest } from './digest.js';
import { localFile } from './outputs.js';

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
  return { files, digest };
}
