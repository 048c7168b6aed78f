import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { crc32, createGunzip } from 'node:zlib';
import pLimit from 'p-limit';
import zstd from 'zstd-napi';
import { MiB } from '../src/base/units.js';
import type { OutputFile } from './outputs.js';

const FILES_AT_ONCE = 4;
const LINE_FEED = 0x0a;
const FOUR_LINE_FEEDS = 0x0a0a0a0a;

/** A count and a sum of hashes, so neither order nor the division into files matters. */
export interface Digest {
  records: number;
  sum: string;
}

export interface Reading {
  format: 'lines' | 'gzip' | 'zstd' | 'parquet';
  /** Whether a line's folder is part of it. */
  folders?: boolean;
  /** The values of a Parquet row, in SQL. By default all, in the file's order. */
  columns?: string;
}

export async function digestOf(
  files: OutputFile[],
  { format, folders, columns }: Reading,
): Promise<Digest> {
  if (format === 'parquet' && files.length > 0) return digestOfParquet(files, columns);
  const total = { records: 0, sum: 0 };
  const addFile = async (file: OutputFile) => {
    const seed = folders ? crc32(basename(dirname(file.name))) | 0 : 0;
    const add = async (chunks: AsyncIterable<Uint8Array>) => {
      let rest = Buffer.alloc(0);
      for await (const chunk of chunks) {
        const bytes = Buffer.concat([rest, chunk]);
        const end = bytes.lastIndexOf(LINE_FEED) + 1;
        addLines(new DataView(bytes.buffer, bytes.byteOffset, end), seed, total);
        rest = bytes.subarray(end);
      }
      if (rest.length > 0) throw new Error(`${file.name} ends in the middle of a line`);
    };
    if (format === 'gzip') await pipeline(file.read(), createGunzip({ chunkSize: MiB }), add);
    else if (format === 'zstd') await pipeline(file.read(), new zstd.DecompressStream(), add);
    else await add(file.read());
  };
  const limit = pLimit(FILES_AT_ONCE);
  await Promise.all(files.map((file) => limit(addFile, file)));
  return { records: total.records, sum: (total.sum >>> 0).toString(16) };
}

/** Hashes four bytes at a time, as outputs run to gigabytes. */
function addLines(lines: DataView, seed: number, total: { records: number; sum: number }) {
  const lastWord = lines.byteLength - 4;
  let { records, sum } = total;
  for (let at = 0, end = lines.byteLength; at < end; records++) {
    let hash = seed;
    for (; at <= lastWord; at += 4) {
      const word = lines.getInt32(at, true);
      if (hasZeroByte(word ^ FOUR_LINE_FEEDS)) break;
      hash = mix(hash, word);
    }
    let tail = 1;
    for (let byte; (byte = lines.getUint8(at++)) !== LINE_FEED;) tail = (tail << 8) | byte;
    sum = (sum + mix(mix(hash, tail), 0)) | 0;
  }
  Object.assign(total, { records, sum });
}

const hasZeroByte = (word: number) => ((word - 0x01010101) & ~word & 0x80808080) !== 0;

function mix(hash: number, word: number) {
  const product = Math.imul(hash ^ word, 0x85ebca6b);
  return product ^ (product >>> 15);
}

/** DuckDB hashes the values that it reads, whatever their encoding or the unit of a timestamp. */
async function digestOfParquet(files: OutputFile[], columns = 'event'): Promise<Digest> {
  const { DuckDBInstance, listValue } = await import('@duckdb/node-api');
  const copies = await mkdtemp(join(tmpdir(), 'penstock-digest-'));
  const database = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
  });
  const connection = await database.connect();
  try {
    const paths = files.map((file, index) => file.path ?? join(copies, `${index}`));
    for (const [index, file] of files.entries()) {
      if (!file.path) await writeFile(paths[index]!, file.read());
    }
    const result = await connection.runAndReadAll(
      `SELECT count(*), sum(hash(${columns}))
       FROM read_parquet($paths, hive_partitioning = false, union_by_name = true) event`,
      { paths: listValue(paths) },
    );
    const [records, sum] = result.getRows()[0] as bigint[];
    return { records: Number(records), sum: sum!.toString(16) };
  } finally {
    connection.closeSync();
    database.closeSync();
    await rm(copies, { recursive: true });
  }
}
