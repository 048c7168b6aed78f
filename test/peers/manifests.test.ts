import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { systemClock } from '../../src/base/clock.js';
import type { DataFile } from '../../src/formats/iceberg/data-file.js';
import { currentSnapshot } from '../../src/formats/iceberg/metadata.js';
import { withoutRetry } from '../../src/sink/commit/access.js';
import { FolderCatalog } from '../../src/sink/targets/table/catalog/folder.js';
import { liveFiles } from '../../src/sink/targets/table/snapshot-files.js';
import { IcebergTable } from '../../src/sink/targets/table/table.js';
import { FileStore } from '../../src/stores/file/file-store.js';
import { everyTypeTable } from '../sink/targets/table/every-type.js';
import { commit } from '../sink/targets/table/rig.js';
import { collect } from '../support/collect.js';
import { temporaryDirectory } from '../support/daemon.js';
import { READER_PACKAGES } from '../support/iceberg/engines.js';
import { pythonWith } from '../support/python.js';

// The first run installs PyIceberg.
t.setTimeout(300_000);

const SCRIPT = fileURLToPath(new URL('manifests.py', import.meta.url));

interface Answer {
  read: unknown[];
  pruned: string[];
  lists: { path: string; sequence: number }[];
}

t.test("PyIceberg reads Penstock's manifests, and Penstock PyIceberg's", async (t) => {
  const directory = temporaryDirectory(t);
  const store = new FileStore(`file://${directory}`, directory);
  await store.prepare();
  const catalog = new FolderCatalog(store, systemClock);
  const { metadata, tuples } = everyTypeTable();
  const [schema, spec] = [metadata.schemas![0]!, metadata['partition-specs']![0]!];
  await catalog.create('', { schema, spec, properties: {} });
  const table = (await IcebergTable.load('', catalog, withoutRetry(store)))!;
  const files = tuples.map((partition, at): DataFile => ({
    content: 'data',
    path: `${table.folderFor('data')}/${at}.parquet`,
    format: 'PARQUET',
    specId: 0,
    partition,
    records: 1,
    size: 2 ** 40,
    columns: [{ id: 1, size: 9, values: 1, nulls: 0, lower: 'AA==', upper: 'AQ==' }],
  }));
  const removed = files.pop()!;
  await commit(table, [...files, removed]);
  const last = { ...removed, path: `${removed.path}.2` };
  await commit(table, [last], { operation: 'overwrite', removed: new Set([removed.path]) });

  const args = [SCRIPT, (await catalog.load(''))!.metadataUri, directory];
  const { stdout } = await promisify(execFile)(await pythonWith(READER_PACKAGES), args);
  const { read, pruned, lists } = JSON.parse(stdout) as Answer;
  const live = [last, ...files];
  t.same(
    read,
    live.map(({ path, partition }, at) => {
      const sequence = at === 0 ? 2 : 1;
      const snapshot = String(table.metadata.snapshots[sequence - 1]!['snapshot-id']);
      return { path, snapshot, sequence, partition };
    }),
  );
  t.same(pruned, [files[1]!.path]);
  t.equal(lists.length, 4);
  for (const { path, sequence } of lists) {
    const snapshot = { ...currentSnapshot(table.metadata)!, 'manifest-list': path };
    const expected = live.map((file) => ({ ...file, sequence }));
    t.same(await collect(liveFiles(table, snapshot)), expected, path);
  }
});
