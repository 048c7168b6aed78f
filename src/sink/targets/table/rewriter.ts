import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import pLimit from 'p-limit';
import { discard } from '../../../base/bytes/collect.js';
import { sum } from '../../../base/collections.js';
import { type ErrorCode, hasCode, PenstockError } from '../../../base/errors.js';
import { MiB } from '../../../base/units.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import { requireParquet, termsOf } from '../../../formats/iceberg/file-terms.js';
import type { Schema } from '../../../formats/iceberg/metadata.js';
import type { Input, RewritePlan, Rewritten } from '../../../formats/iceberg/rewrite.js';
import { columnsOf } from '../../../formats/iceberg/types.js';
import { MultipartUpload } from '../files/multipart-upload.js';
import type { Scratch } from '../files/scratch.js';
import { Spool } from '../files/spool.js';
import { plainUri } from './catalog/uris.js';
import { readFiles } from './read-files.js';
import { mergedName } from './snapshot-names.js';
import type { IcebergTable } from './table.js';

/** Each write to a spool opens it, so small files go together. */
const WRITE_BYTES = MiB;

const LASTING: ErrorCode[] = [
  'table.unreadable',
  'table.unsupported',
  'table.lossy-cast',
  'table.damaged',
  'format.damaged',
];

/**
 * Merges files of one partition into a new one, which is visible but in no snapshot. Undefined if
 * no row is left. Rejects with `table.lossy-cast` if a value does not survive, with
 * `table.unreadable` for a file that Penstock cannot read, and with `table.file-missing`.
 * @param successors The id of each widened column's next one.
 * @param masks As a `RewritePlan` has them.
 */
export type Rewrite = (
  table: IcebergTable,
  files: DataFile[],
  positionDeletes: DataFile[],
  schema: Schema,
  successors: Record<number, number>,
  masks?: Uint8Array[],
) => Promise<DataFile | undefined>;

/** Carries out a plan on the bytes of its inputs, and writes the result if it has rows. */
export type RunRewrite = (
  plan: RewritePlan,
  inputs: AsyncIterable<Buffer>,
  upload: MultipartUpload,
) => Promise<Rewritten>;

/** Whether a rewrite of the same files would fail again. */
export function cannotRewrite(error: unknown): boolean {
  return LASTING.some((code) => hasCode(error, code));
}

/** One at a time, so that it takes one worker from the stream, and bounded scratch space. */
export function rewriter(scratch: Scratch): Rewrite {
  const inTurn = pLimit(1);
  return rewriterOf((...job) => inTurn(() => mergeInWorker(scratch, ...job)));
}

export function rewriterOf(merge: RunRewrite): Rewrite {
  return async (table, files, deletes, schema, successors, masks) => {
    const [first] = files;
    if (!first) return undefined;
    const inputs = [...deletes, ...files];
    inputs.forEach(requireParquet);
    const brief = ({ path, size, records }: DataFile): Input => ({ path, size, records });
    const plan: RewritePlan = {
      ...termsOf(table.metadata, schema, first, successors),
      columns: JSON.stringify(columnsOf(schema)),
      deletes: deletes.map(brief),
      files: files.map(brief),
      masks,
    };
    async function* bytes(): AsyncGenerator<Buffer> {
      for await (const input of readFiles(table, inputs)) yield* input.bytes;
    }

    return storeBeside(table, first, (upload) => merge(plan, bytes(), upload));
  };
}

/** Stores what `write` makes in the partition of another file. Undefined if it has no rows. */
export async function storeBeside(
  table: IcebergTable,
  { path: other, specId, partition }: DataFile,
  write: (upload: MultipartUpload) => Promise<Rewritten>,
): Promise<DataFile | undefined> {
  const { store, retry } = table.access;
  const path = `${folderOf(table, other)}/${mergedName(table)}`;
  const upload = new MultipartUpload(path, { store, retry, limit: pLimit(1), rollBytes: Infinity });
  try {
    const result = await write(upload);
    if (result.records === 0) return undefined;
    const size = await complete(table, upload);
    return { content: 'data', path, format: 'PARQUET', specId, partition, size, ...result };
  } catch (error) {
    await upload.discard();
    if (!hasCode(error, 'store.upload-gone')) throw error;
    throw lost(path);
  }
}

/** A file that was adopted from elsewhere may lie where others still read whole folders. */
function folderOf(table: IcebergTable, input: string): string {
  const data = table.folderFor('data');
  const isInside = plainUri(input).startsWith(`${plainUri(data)}/`);
  return isInside ? input.slice(0, input.lastIndexOf('/')) : data;
}

/** Returns the file's size. Its name is new, so an object that has it is this one. */
async function complete({ access }: IcebergTable, upload: MultipartUpload): Promise<number> {
  const { store, retry } = access;
  const staged = await upload.finish();
  const outcome = await retry(() => store.completeUpload(staged, staged.etags));
  if (outcome === 'completed' || (await retry(() => store.head(upload.key)))) return staged.size;
  throw lost(upload.key);
}

function lost(path: string): PenstockError {
  const message = `the upload of ${path} was ended by someone else`;
  return new PenstockError('store.upload-gone', message, { retryable: true });
}

async function mergeInWorker(
  scratch: Scratch,
  plan: RewritePlan,
  inputs: AsyncIterable<Buffer>,
  upload: MultipartUpload,
): Promise<Rewritten> {
  await scratch.fitToDisk();
  const size = sum([...plan.deletes, ...plan.files], (file) => file.size);
  if (size > 2 * scratch.limitBytes) {
    const message = `the scratch directory ${scratch.directory} has no room to rewrite ${Math.ceil(size / MiB)} MiB of a table's files`;
    throw new PenstockError('system.scratch', message, { retryable: true });
  }
  const spool = new Spool(scratch);
  try {
    let [held, heldBytes]: [Buffer[], number] = [[], 0];
    for await (const piece of inputs) {
      held.push(piece);
      heldBytes += piece.length;
      if (heldBytes < WRITE_BYTES) continue;
      await spool.write(held, heldBytes);
      [held, heldBytes] = [[], 0];
    }
    await spool.write(held, heldBytes);
    return await spool.finish(async () => {
      const job = { spoolPath: spool.path, outputPath: spool.outputPath, plan };
      const result = (await scratch.sealing(() => scratch.seal(job)))!.note as Rewritten;
      await rm(spool.path);
      if (result.records === 0) return result;
      const parts = createReadStream(spool.outputPath, { highWaterMark: upload.parts.partBytes });
      for await (const part of parts as AsyncIterable<Buffer>) {
        await upload.write([part], part.length);
        discard(part.length);
      }
      return result;
    });
  } catch (error) {
    await spool.discard();
    throw error;
  }
}
