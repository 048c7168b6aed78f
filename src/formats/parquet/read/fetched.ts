import { open, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PenstockError, systemCodeOf, systemReasonOf } from '../../../base/errors.js';
import { withTemporaryFolder } from '../../../base/temporary-folder.js';
import { MiB } from '../../../base/units.js';
import { ParquetFile, sourceOfBytes, sourceOfDescriptor } from './file.js';

/** More of a file than this goes to disk. */
const HELD_BYTES = 8 * MiB;

/** Gives out what `use` makes of a Parquet file, which must be whole first: it is read from its end. */
export async function* withFetched<Item>(
  name: string,
  bytes: AsyncIterable<Buffer>,
  use: (file: ParquetFile) => Iterable<Item>,
): AsyncGenerator<Item> {
  let spilled: FileHandle | undefined;
  try {
    const held: Buffer[] = [];
    let [size, heldBytes] = [0, 0];
    const spill = async (): Promise<void> => {
      // It loses its name at once, so nothing is left however the process ends.
      spilled ??= await withTemporaryFolder('rows', (folder) => open(join(folder, 'file'), 'a+'));
      await spilled.appendFile(Buffer.concat(held.splice(0)));
      heldBytes = 0;
    };
    for await (const piece of bytes) {
      held.push(piece);
      size += piece.length;
      if ((heldBytes += piece.length) > HELD_BYTES) await spill();
    }
    if (spilled) await spill();
    const source = spilled ? sourceOfDescriptor(spilled.fd) : sourceOfBytes(Buffer.concat(held));
    yield* use(new ParquetFile(name, size, source));
  } catch (cause) {
    if (cause instanceof PenstockError || !systemCodeOf(cause)) throw cause;
    const message = `cannot keep ${name} in ${tmpdir()}, which TMPDIR chooses: ${systemReasonOf(cause)}`;
    throw new PenstockError('system.scratch', message, { cause });
  } finally {
    await spilled?.close();
  }
}
