import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { PenstockError } from '../../../../src/base/errors.js';
import { ancestryOf } from '../../../../src/formats/iceberg/metadata.js';
import { Lake } from './lake.js';

const NO_UPKEEP = { sink: { table: { upkeep: false } } };

/** Has the next create of a table's version fail, before or after it takes effect. */
function failCommit({ store }: Lake, when: 'before' | 'after', error: Error) {
  const { create } = store;
  store.create = async (key, bytes) => {
    if (!key.endsWith('.metadata.json')) return create.call(store, key, bytes);
    store.create = create;
    if (when === 'after') await store.create(key, bytes);
    throw error;
  };
}

t.test('partitions that commit together share a snapshot', async (t) => {
  const lake = new Lake(t);
  const { stage } = await lake.daemon(NO_UPKEEP, 60_000);
  const finishes = [];
  for (const partition of [0, 1, 2]) {
    lake.send([{ partition }], partition);
    finishes.push(await stage(partition));
  }
  await Promise.all(finishes.map((finish) => finish()));
  t.equal((await lake.table()).metadata.snapshots.length, 1);
  t.strictSame(await lake.query('_topic_partition'), [[0], [1], [2]]);
});

t.test('a commit whose reply is lost is not made twice', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon(NO_UPKEEP);
  await write([{ n: 0 }]);
  for (const when of ['before', 'after'] as const) {
    failCommit(lake, when, new PenstockError('store.io', 'lost', { retryable: true }));
    await write([{ n: 0 }]);
  }
  t.strictSame(await lake.query('_offset::INT'), [[0], [1], [2]]);
});

for (const when of ['before', 'after'] as const) {
  t.test(`the next owner finishes an entry whose owner died ${when} its fold`, async (t) => {
    const lake = new Lake(t);
    const first = await lake.daemon(NO_UPKEEP);
    await first.write([{ n: 0 }]);
    failCommit(lake, when, new Error('killed'));
    await t.rejects(first.write([{ n: 1 }]), /killed/);
    await (await lake.daemon(NO_UPKEEP)).write([{ n: 2 }]);
    t.strictSame(await lake.query('n::INT'), [[0], [1], [2]]);
  });
}

t.test('a file that is lost before its fold stops the partition', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon(NO_UPKEEP);
  await write([{ n: 0 }]);
  const { completeUpload } = lake.store;
  lake.store.completeUpload = async (upload, etags) => {
    await completeUpload.call(lake.store, upload, etags);
    lake.store.completeUpload = completeUpload;
    await lake.store.overwrite(upload.key, Buffer.from('swept'));
    return 'gone';
  };
  await t.rejects(write([{ n: 1 }]), { code: 'log.files-lost', message: /^file:.*\/data\/part-/ });
  t.strictSame(await lake.query('n::INT'), [[0]]);
});

t.test('a rollback stops each partition until it is sought', async (t) => {
  const lake = new Lake(t);
  const first = await lake.daemon(NO_UPKEEP);
  await first.write([{ n: 0 }]);
  await first.write([{ n: 1 }]);
  await first.write([{ n: 0 }], 1);
  await (
    await lake.table()
  ).change((metadata) => {
    const id = ancestryOf(metadata).at(-1)!['snapshot-id'];
    const ref = { 'ref-name': 'main', type: 'branch', 'snapshot-id': id } as const;
    return { requirements: [], updates: [{ action: 'set-snapshot-ref', ...ref }] };
  });
  const stop = { code: 'table.rolled-back', message: /penstock seek/ };
  await t.rejects(first.write([{ n: 2 }]), stop, 'a running daemon');
  const { write } = await lake.daemon(NO_UPKEEP);
  await t.rejects(write(), stop, 'a new one');
  await lake.seek(1);
  await write();
  await t.rejects(write([], 1), stop, "another partition's commit hides nothing");
  await lake.seek(0, 1);
  await write([], 1);
  t.strictSame(await lake.query('n::INT'), [[0], [1], [2], [0]]);
});

t.test('a dropped table stops the partition until it is sought', async (t) => {
  const lake = new Lake(t);
  const first = await lake.daemon();
  await first.write([{ n: 0 }]);
  for (const folder of ['data', 'metadata'])
    rmSync(join(lake.directory, folder), { recursive: true });
  const stop = { code: 'table.replaced', message: /penstock seek/ };
  await t.rejects(first.write([{ n: 1 }]), stop, 'a running daemon');
  const second = await lake.daemon();
  await t.rejects(second.write(), stop, 'a new one');
  await second.write([{ n: 0 }], 1);
  await t.rejects(first.write(), stop, 'also once it has been made again');
  await lake.seek(0);
  await first.write();
  t.strictSame(await lake.query('n::INT'), [[0], [1], [0]]);
});
