// Rows as lines of JSON.
import { PenstockError } from '../../base/errors.js';
import { Table } from '../../formats/columns/table.js';
import { openDecompressors } from '../../formats/parquet/read/codecs.js';
import { fieldsOf, ownColumnsOf } from '../../formats/parquet/read/fields.js';
import { jsonLines } from '../../formats/parquet/read/json-lines.js';
import { RowReader } from '../../formats/parquet/read/rows.js';
import { type Access, openAccess } from '../../sink/commit/access.js';
import { openCatalog } from '../../sink/targets/table/catalog/open.js';
import { IcebergTable } from '../../sink/targets/table/table.js';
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

export async function* tableLines(
  settings: Parameters<typeof openCatalog>[0],
  name: string,
): AsyncGenerator<Buffer> {
  const { scanTable } = await import('./scan.js');
  const access = await openAccess(settings);
  const opened: Pick<Access['store'], 'close'>[] = [access.store];
  try {
    const catalog = await access.retry(() =>
      openCatalog(settings, access.store, access.clock, true),
    );
    opened.push(catalog);
    const table = await IcebergTable.load(name, catalog, access);
    if (!table) {
      const holder = settings.table?.catalog ? 'the catalog' : access.store.url;
      throw new PenstockError('store.not-found', `${holder} has no table ${name}`.trim());
    }
    opened.push(table.access.store);
    for await (const { rows } of scanTable(table)) yield jsonLines(rows);
  } finally {
    for (const one of opened.reverse()) one.close();
  }
}
