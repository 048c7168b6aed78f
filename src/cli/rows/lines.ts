// Rows as lines of JSON.
import { jsonLines } from '../../formats/parquet/read/json-lines.js';
import { type LakeSettings, withTable } from '../tables/reader.js';
import { scanTable } from './scan.js';

export async function* tableLines(
  settings: LakeSettings,
  name: string,
): AsyncGenerator<Buffer, void> {
  for await (const { rows } of withTable(settings, name, scanTable)) yield jsonLines(rows);
}
