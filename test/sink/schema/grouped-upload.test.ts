import { readdirSync } from 'node:fs';
import t from 'tap';
import { KiB } from '../../../src/base/units.js';
import { Lake } from './rig.js';

const DECLARED = { schema: { folder: 'string', id: 'long', text: 'string' } };
const ROWS = 10;

/** About 1 KiB that does not shrink, in each folder. */
const chunk = (n: number, folders = ['day']) =>
  Array.from({ length: ROWS }, (_, row) => n * ROWS + row).flatMap((id) =>
    folders.map((folder) => ({ folder, id, text: String(id).padEnd(80, '.') })),
  );
const upTo = (chunks: number) => Array.from({ length: chunks * ROWS }, (_, id) => BigInt(id));
const folders = (length: number) => Array.from({ length }, (_, n) => `f${n}`);

await t.test('row groups go up as parts that the store takes, and read back whole', async (t) => {
  const lake = new Lake(t, 10 * KiB);
  const daemon = await lake.daemon({ sink: { ...DECLARED, rowGroupSize: '4KiB' } });
  const { send, writer } = await daemon.claim();
  for (let n = 0; n < 41; n++) await send(...chunk(n));
  await lake.timeline.run(0);
  t.ok([...lake.store.uploads.values()][0]!.parts.size >= 2, 'before the checkpoint');
  await writer.finish();
  const [file, ...others] = await lake.files();
  t.same([file!.rows.map(({ id }) => id), others], [upTo(41), []]);
  t.ok(file!.groups.length >= 10);
  t.ok(daemon.isBalanced());
});

await t.test('blocks that memory cannot hold spill, and still make full row groups', async (t) => {
  const groupsWith = async (fillingLimit: number) => {
    const lake = new Lake(t);
    const daemon = await lake.daemon({
      sink: { ...DECLARED, rowGroupSize: '16KiB' },
      fillingLimit,
    });
    const { send, writer } = await daemon.claim();
    for (let n = 0; n < 40; n++) await send(...chunk(n, folders(3)));
    await writer.finish();
    const files = await lake.files();
    for (const { rows } of files)
      t.same(
        rows.map(({ id }) => id),
        upTo(40),
      );
    t.same([daemon.isBalanced(), readdirSync(daemon.scratch.directory)], [true, []]);
    t.equal(
      daemon.seals.some(({ isSpilled }) => isSpilled),
      fillingLimit < Infinity,
    );
    return files.map(({ groups }) => groups);
  };
  t.same(await groupsWith(5 * KiB), await groupsWith(Infinity));
});

await t.test('a new column ends a file that has a row group, and no other', async (t) => {
  const lake = new Lake(t);
  const { send, writer, commits } = await (
    await lake.daemon({ sink: { rowGroupSize: '1KiB' } })
  ).claim();
  await send(...chunk(0), { folder: 'small', id: 0 });
  await send({ id: 1, added: true }, { folder: 'small', id: 1 });
  await writer.finish();
  t.same(
    commits[0]!.files.map(({ rolled }) => rolled),
    ['schema', 'close', 'close'],
  );
  t.same(
    (await lake.files()).map(({ columns }) => 'added' in columns),
    [false, true, true],
  );
});

await t.test('encoded bytes that are under the least part stay inside the limit', async (t) => {
  const lake = new Lake(t, 1024 * KiB);
  const fillingLimit = 64 * KiB;
  const daemon = await lake.daemon({ sink: { ...DECLARED, rowGroupSize: '8KiB' }, fillingLimit });
  const { send, writer, commits } = await daemon.claim();
  let peak = 0;
  for (let n = 0; n < 60; n++) {
    await send(...chunk(n, folders(3)));
    peak = Math.max(peak, daemon.account.filling * daemon.account.weight);
    await lake.until(() => daemon.scratch.closedBytes === 0);
  }
  await writer.finish();
  t.ok(peak <= fillingLimit, `${peak} bytes at most`);
  t.ok(commits[0]!.files.some(({ rolled }) => rolled === 'memory'));
});

await t.test('a store with no least part has no file ended for memory', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon({
    sink: { ...DECLARED, rowGroupSize: '1KiB' },
    fillingLimit: 0,
  });
  const { send, writer } = await daemon.claim();
  for (const folder of ['a', 'b', 'a']) {
    await send(...chunk(0, [folder]));
    await lake.timeline.run(0);
  }
  await writer.finish();
  t.equal((await lake.files()).length, 2);
});

await t.test('spilled rows stay on disk while the store takes nothing', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon({ sink: DECLARED, fillingLimit: 0 });
  const { send, writer } = await daemon.claim();
  await send(...chunk(0, folders(20)));
  const { beginUpload } = lake.store;
  let waiting = 0;
  let resume!: () => void;
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  lake.store.beginUpload = (key) => (
    waiting++,
    resumed.then(() => beginUpload.call(lake.store, key))
  );
  const finished = writer.finish();
  const { sending } = daemon.scratch;
  await lake.until(() => waiting + sending.pendingCount >= 20 || daemon.seals.length === 20);
  t.equal(daemon.seals.length, sending.concurrency);
  resume();
  await finished;
  t.equal((await lake.files()).length, 20);
});

await t.test('full scratch ends only as many files as it must', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon({ sink: DECLARED, fillingLimit: 0 });
  const { send, writer, commits } = await daemon.claim();
  await send(...chunk(0, folders(10)));
  daemon.scratch.fitToDisk = async () => {};
  daemon.scratch.limitBytes = daemon.scratch.openBytes;
  await send(...chunk(1, folders(1)));
  await writer.finish();
  t.equal(commits[0]!.files.filter(({ rolled }) => rolled === 'scratch').length, 2);
});

await t.test('a file that is dropped in mid-flight leaves nothing behind', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon({
    sink: { ...DECLARED, rowGroupSize: '8KiB' },
    fillingLimit: 0,
  });
  const { send, writer } = await daemon.claim();
  for (let n = 0; n < 11; n++) await send(...chunk(n, folders(3)));
  const finished = writer.finish();
  await lake.timeline.run(0);
  const [claim] = daemon.account.writers;
  writer.abandon();
  await t.rejects(finished, { code: 'log.abandoned' });
  await claim!.discarded;
  await lake.timeline.run(0);
  t.same(
    [daemon.isBalanced(), readdirSync(daemon.scratch.directory), lake.store.uploads.size],
    [true, [], 0],
  );
});
