// Version 0.2.0 kept no schema, so a sink's first one starts from the files that it has.
import { MiB } from '../../base/units.js';
import { hasCode, toFailure } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import type { Shape } from '../../formats/schema/shape.js';
import { binaryFilesOf } from '../../formats/settings.js';
import type { Store } from '../../stores/store.js';
import type { Access } from '../commit/access.js';
import type { FileRecord } from '../commit/entry.js';
import { logsIn } from '../commit/find-logs.js';
import { historyOf } from '../commit/history.js';

const MAX_LOGS = 16;
const ENTRIES_BACK = 16;
const FILES_OF_A_LOG = 4;
/** A store reads only whole objects. */
const MAX_READ_BYTES = 256 * MiB;
const MAX_FOOTER_BYTES = 8 * MiB;

/** The shapes of a topic's newest binary files. One that is gone or unreadable has no say. */
export async function* shapesOfFiles(access: Access, topic: string): AsyncGenerator<Shape> {
  let [logs, readBytes] = [0, 0];
  for await (const partition of logsIn(access, topic)) {
    let found = 0;
    for await (const { key, size } of newestFiles(access, partition)) {
      const shapeOf = await binaryFilesOf(key)!.openShapeReader();
      const shape = await access
        .retry(() => tailOf(access.store, key), 'chore')
        .then(shapeOf)
        .catch((error: unknown) => {
          if (hasCode(error, 'log.abandoned') || toFailure(error).retryable) throw error;
        });
      if (!shape) continue;
      yield shape;
      if ((readBytes += size) >= MAX_READ_BYTES) return;
      if (++found >= FILES_OF_A_LOG) break;
    }
    if (++logs >= MAX_LOGS) return;
  }
}

async function* newestFiles(access: Access, partition: TopicPartition): AsyncGenerator<FileRecord> {
  let entries = 0;
  for await (const { entry, standing } of historyOf(access, partition)) {
    if (standing === 'void') continue;
    const files = entry.files.filter(({ key }) => binaryFilesOf(key));
    yield* files.slice(-FILES_OF_A_LOG);
    if (++entries >= ENTRIES_BACK) return;
  }
}

async function tailOf(store: Store, key: string): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of store.read(key)) {
    pieces.push(Buffer.from(piece));
    size += piece.length;
    while (size - pieces[0]!.length >= MAX_FOOTER_BYTES) size -= pieces.shift()!.length;
  }
  return Buffer.concat(pieces);
}
