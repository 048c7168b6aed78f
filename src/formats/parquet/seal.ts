import { rm, writeFile } from 'node:fs/promises';
import { GiB, MiB } from '../../base/units.js';
import { ByteWriter } from '../../bytes/byte-writer.js';
import { LF } from '../../transform/json/chars.js';
import { JsonDocument } from '../../transform/json/document.js';
import { isScalar, storedColumns, type Column, type StructType } from '../columns/types.js';
import { copyToParquet, isOutOfMemory, type CopyJob } from './duckdb.js';
import { fixedColumns, inferenceFor } from './encoder.js';
import type { Inference } from './inference.js';
import { rowRewrite, type Rewrite } from './row-rewrite.js';
import type { ParquetSettings } from './settings.js';
import { forEachRow, forEachTellingRow, readPieces, rowLengthBound } from './spool.js';

export interface ParquetJob extends Pick<CopyJob, 'outputPath' | 'codec' | 'level'> {
  settings: ParquetSettings;
  variant: string;
  spoolPath: string;
}

/**
 * Ordinary rows use none of this. Inferred columns that need more become JSON text. Declared ones
 * may not change, so they get enough for the sparsest rows that the encoder lets through.
 */
const SPARE_BYTES = { inferred: 512 * MiB, declared: 4 * GiB };

export async function sealParquet(job: ParquetJob): Promise<void> {
  const columns = fixedColumns(job.settings);
  if (columns) return copy(job, job.spoolPath, columns);

  const table = await inferTable(inferenceFor(job.settings, job.variant), job.spoolPath);
  try {
    await rewriteAndCopy(job, table);
  } catch (error) {
    // A long list of sparse structs takes far more room as columns than as text.
    if (!isOutOfMemory(error)) throw error;
    await rewriteAndCopy(job, { ...table, fields: table.fields.map(nestedAsJson) });
  }
}

function nestedAsJson(column: Column): Column {
  return isScalar(column.type) ? column : { name: column.name, type: { kind: 'json' } };
}

async function inferTable(inference: Inference, spoolPath: string): Promise<StructType> {
  const json = new JsonDocument();
  do {
    inference.hasForgotten = false;
    for await (const piece of readPieces(spoolPath)) {
      forEachTellingRow(piece, (start, end) => inference.add(json, json.parse(piece, start, end)));
    }
  } while (inference.hasForgotten);
  return inference.table();
}

async function rewriteAndCopy(job: ParquetJob, table: StructType): Promise<void> {
  const columns = storedColumns(table);
  const rewrite = rowRewrite(table);
  if (!rewrite) return copy(job, job.spoolPath, columns);

  const rowsPath = `${job.spoolPath}.rows`;
  try {
    await writeFile(rowsPath, rewritten(job.spoolPath, rewrite));
    await copy(job, rowsPath, columns);
  } finally {
    await rm(rowsPath, { force: true });
  }
}

async function* rewritten(spoolPath: string, rewrite: Rewrite): AsyncGenerator<Buffer> {
  const json = new JsonDocument();
  const out = new ByteWriter();
  for await (const piece of readPieces(spoolPath)) {
    out.reset();
    forEachRow(piece, (start, end) => {
      rewrite(json, json.parse(piece, start, end), out);
      out.byte(LF);
    });
    yield out.view();
  }
}

async function copy(job: ParquetJob, rowsPath: string, columns: Column[]): Promise<void> {
  const { outputPath, codec, level, settings } = job;
  await copyToParquet({
    rowsPath,
    rowLengthBound: await rowLengthBound(rowsPath),
    columns,
    outputPath,
    codec,
    level,
    rowGroupBytes: settings.rowGroupSize,
    spareBytes: settings.schema ? SPARE_BYTES.declared : SPARE_BYTES.inferred,
  });
}
