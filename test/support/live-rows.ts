// Reads a table's rows with hyparquet, so that none of the product's code applies the deletes.
import { parquetReadObjects } from 'hyparquet';
import zstd from 'zstd-napi';
import type { DataFile } from '../../src/formats/iceberg/data-file.js';

export type LiveRow = Record<string, unknown>;
type File = Pick<DataFile, 'path' | 'content' | 'partition' | 'records'>;

const compressors = { ZSTD: (bytes: Uint8Array) => zstd.decompress(Buffer.from(bytes)) };

export function readRows(bytes: Buffer): Promise<LiveRow[]> {
  return parquetReadObjects({ file: new Uint8Array(bytes).buffer, compressors });
}

/** As the format says, a delete counts only in its own partition, and its files are sorted. */
export async function liveRows(
  files: File[],
  rowsAt: (path: string) => Promise<LiveRow[]>,
): Promise<LiveRow[]> {
  const deleted = new Set<string>();
  const live: LiveRow[] = [];
  for (const { path, content, partition, records } of files.toSorted(deletesFirst)) {
    const rows = await rowsAt(path);
    if (rows.length !== records) throw new Error(`torn: ${path}`);
    const placeOf = (file: unknown, row: unknown) =>
      `${partition.join()} ${String(file)} ${String(row).padStart(10)}`;
    if (content === 'data') live.push(...rows.filter((_, row) => !deleted.has(placeOf(path, row))));
    const places = content === 'data' ? [] : rows.map((row) => placeOf(row.file_path, row.pos));
    if (places.some((place, at) => place <= (places[at - 1] ?? ''))) {
      throw new Error(`unsorted: ${path}`);
    }
    for (const place of places) deleted.add(place);
  }
  return live;
}

function deletesFirst(a: File, b: File) {
  return Number(a.content === 'data') - Number(b.content === 'data');
}
