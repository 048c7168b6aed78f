import { discard } from '../../../base/bytes/collect.js';
import { hasCode, PenstockError } from '../../../base/errors.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import type { StoredObject } from '../../../stores/store.js';
import { readInOrder } from '../../commit/read-in-order.js';
import type { IcebergTable } from './table.js';

/** The bytes of each file, which are as many as its manifest says. Take all before the next's. */
export async function* readFiles(
  table: IcebergTable,
  files: DataFile[],
): AsyncGenerator<{ file: DataFile; bytes: AsyncGenerator<Buffer> }> {
  let index = 0;
  function explain(cause: unknown): unknown {
    if (!hasCode(cause, 'store.not-found')) return cause;
    const message = `${table.title} lacks ${files[index]!.path}`;
    return new PenstockError('table.file-missing', message, { cause });
  }

  async function* checked(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const { path, size } = files[index]!;
    let found = 0;
    try {
      for await (const piece of bytes) {
        if ((found += piece.length) > size) break;
        yield piece;
        discard(piece.length);
      }
    } catch (error) {
      throw explain(error);
    }
    if (found === size) return;
    const message = `${path} does not have the ${size} bytes that ${table.title} gives it`;
    throw new PenstockError('table.damaged', message);
  }

  const objects = files.map(({ path, size }): StoredObject => ({ key: path, size, modifiedAt: 0 }));
  try {
    for await (const { bytes } of readInOrder(table.access, objects)) {
      yield { file: files[index]!, bytes: checked(bytes) };
      index++;
    }
  } catch (error) {
    throw explain(error);
  }
}
