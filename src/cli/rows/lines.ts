// Rows as lines of JSON.
import { Table } from '../../formats/columns/table.js';
import { openDecompressors } from '../../formats/parquet/read/codecs.js';
import { fieldsOf, ownColumnsOf } from '../../formats/parquet/read/fields.js';
import { jsonLines } from '../../formats/parquet/read/json-lines.js';
import { RowReader } from '../../formats/parquet/read/rows.js';
import { type LakeSettings, withTable } from '../tables/reader.js';
import { withFetched } from './fetched.js';

const decompressors = await openDecompressors();

export function parquetLines(name: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  return withFetched(name, bytes, function* (file) {
    const root = fieldsOf(file);
    const table = new Table(ownColumnsOf(file, root), false);
    for (const rows of new RowReader(file, table, { root }, decompressors).readAll()) {
      yield jsonLines(rows);
      rows.clear();
    }
  });
}

export async function* tableLines(settings: LakeSettings, name: string): AsyncGenerator<Buffer> {
  const { scanTable } = await import('./scan.js');
  for await (const { rows } of withTable(settings, name, scanTable)) yield jsonLines(rows);
}
