import { Table } from '../../columns/table.js';
import { openDecompressors } from './codecs.js';
import { withFetched } from './fetched.js';
import { fieldsOf, ownColumnsOf } from './fields.js';
import { jsonLines } from './json-lines.js';
import { RowReader } from './rows.js';

const decompressors = await openDecompressors();

export function fileLines(name: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  return withFetched(name, bytes, function* (file) {
    const root = fieldsOf(file);
    const table = new Table(ownColumnsOf(file, root), false);
    for (const rows of new RowReader(file, table, { root }, decompressors).readAll()) {
      yield jsonLines(rows);
      rows.clear();
    }
  });
}
