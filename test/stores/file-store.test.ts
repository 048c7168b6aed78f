import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { constants } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import t, { type Test } from 'tap';
import { openStore } from '../../src/stores/open.js';
import { collect } from '../support/collect.js';
import { keysIn, partOf, publish, stage, textOf } from '../support/stores.js';

const CALLS = ['link', 'mkdir', 'open', 'readdir', 'rename', 'stat', 'unlink'] as const;

async function setUp(t: Test) {
  const root = t.testdir();
  const reopen = () => openStore({ url: pathToFileURL(root).href });
  const staging = join(root, '_penstock/uploads');
  return { root, reopen, staging, store: await reopen() };
}

/** Runs `work` with `before` called ahead of each file-system call. */
async function watching<T>(
  before: (call: string, path: string, ...rest: unknown[]) => void,
  work: () => Promise<T>,
) {
  const originals = { ...fs.promises };
  for (const call of CALLS) {
    fs.promises[call] = async (path, ...rest) => {
      before(call, path, ...rest);
      return originals[call](path, ...rest);
    };
  }
  syncBuiltinESMExports();
  try {
    return await work();
  } finally {
    for (const call of CALLS) fs.promises[call] = originals[call];
    syncBuiltinESMExports();
  }
}

function failWith(code: keyof typeof constants.errno): never {
  throw Object.assign(new Error(code), { code, errno: -constants.errno[code], syscall: 'open' });
}

await t.test('another process finishes a complete that died at any step', async (t) => {
  const { store, reopen, staging } = await setUp(t);
  let step = 0;
  for (let died = true; died; step++) {
    const { upload, etags } = await stage(store, `day-${step}/part`, 'one', 'two');
    let calls = 0;
    died = await watching(
      () => calls++ >= step && failWith('EIO'),
      () =>
        store.completeUpload(upload, etags).then(
          () => false,
          () => true,
        ),
    );
    await (await reopen()).completeUpload(upload, etags);
    t.equal(await textOf(store, upload.key), 'onetwo', `step ${step}`);
    t.same(fs.readdirSync(staging), []);
  }
  t.ok(step > 6, 'there were steps to die at');
});

await t.test('a file that a reader moved after a crash is not published again', async (t) => {
  const { store, root } = await setUp(t);
  const { upload, etags } = await stage(store, 'part', 'once');
  const complete = () => store.completeUpload(upload, etags);
  await t.rejects(watching((call) => call === 'unlink' && failWith('EIO'), complete));
  fs.renameSync(join(root, 'part'), join(root, 'moved'));
  t.equal(await complete(), 'gone');
  t.same(await keysIn(store), ['moved']);
});

await t.test('aligned parts go past the cache, or through it where they cannot', async (t) => {
  const { reopen } = await setUp(t);
  // Cached, direct and longer than its buffer, direct, cached.
  const bodies = [1, 65_535, 80 * 65_536, 65_536, 7].map((size) => randomBytes(size));
  for (const refusesDirect of [false, true]) {
    const store = await reopen();
    let asked = 0;
    const onCall = (call: string, _: string, flags: unknown) => {
      if (call !== 'open' || !(Number(flags) & fs.constants.O_DIRECT)) return;
      asked++;
      if (refusesDirect) failWith('EINVAL');
    };
    await watching(onCall, () => publish(store, `${refusesDirect}`, ...bodies));
    t.ok(Buffer.concat(bodies).equals(await buffer(store.read(`${refusesDirect}`))));
    t.ok(refusesDirect ? asked === 1 : asked >= 1, `asked ${asked} times`);
  }
});

await t.test('racing completes, aborts and parts leave a whole file or none', async (t) => {
  const { store, reopen } = await setUp(t);
  const rival = await reopen();
  for (let round = 0; round < 30; round++) {
    const { upload, etags } = await stage(store, `part-${round}`, 'whole');
    const results = await Promise.allSettled([
      round % 3 === 0 && rival.abortUpload(upload),
      round % 3 === 1 && store.uploadPart(upload, partOf([Buffer.from('extra')], 2, 5)),
      store.completeUpload(upload, etags),
      round % 3 === 2 && rival.completeUpload(upload, etags),
    ]);
    const completed = results.some((result) => result['value'] === 'completed');
    const visible = (await store.head(upload.key)) && (await textOf(store, upload.key));
    t.ok(visible === 'whole' || (visible === undefined && !completed), `round ${round}`);
    if (round % 3 === 2) t.ok(completed);
  }
});

await t.test('the first item of a listing costs one folder and one file', async (t) => {
  const { store, root } = await setUp(t);
  for (const folder of ['log/1', 'log/10']) {
    fs.mkdirSync(join(root, folder), { recursive: true });
    for (let n = 100; n < 200; n++) fs.writeFileSync(join(root, folder, `${n}`), '');
  }
  const calls: string[] = [];
  await watching(
    (call, path) => calls.push(`${call} ${path.slice(root.length)}`),
    () => store.list('log/1/')[Symbol.asyncIterator]().next(),
  );
  t.same(calls, ['readdir /log/1/', 'stat /log/1/100']);
});

await t.test('a thousand open uploads hold few descriptors', async (t) => {
  const { store } = await setUp(t);
  const descriptors = () => fs.readdirSync('/dev/fd').length;
  const before = descriptors();
  let most = 0;
  const fill = async (_: unknown, n: number) => {
    const upload = { key: `${n}`, uploadId: await store.beginUpload(`${n}`) };
    await store.uploadPart(upload, partOf([Buffer.from('x')]));
    most = Math.max(most, descriptors());
  };
  await Promise.all(Array.from({ length: 1000 }, fill));
  t.equal((await collect(store.listUploads())).length, 1000);
  t.ok(most <= before + 32, `at most ${most - before} at once`);
  t.equal(descriptors(), before);
});

await t.test('errors say whether to try again', async (t) => {
  const { store, root } = await setUp(t);
  const create = () => store.create('key', Buffer.from('x'));
  for (const [errno, code, retryable, message] of [
    ['ENOSPC', 'store.io', true, /no space left/],
    ['EIO', 'store.io', true, /i\/o error/],
    ['EACCES', 'store.denied', false, /permission denied/],
    ['EXDEV', 'store.unsupported', false, /hard links/],
  ] as const) {
    await t.rejects(
      watching(() => failWith(errno), create),
      { code, retryable, message },
    );
  }
  t.equal(await create(), 'created');
  const onFile = await openStore({ url: pathToFileURL(join(root, 'key')).href });
  await t.rejects(onFile.prepare(), { retryable: false, message: /not a directory/ });
  await t.rejects(store.beginUpload('é'.repeat(128)), { code: 'store.bad-name' });
});

await t.test('prepare sweeps old drafts, and no upload', async (t) => {
  const { store, staging } = await setUp(t);
  const { upload, etags } = await stage(store, 'part', 'decided long ago');
  const [oldDraft, newDraft] = ['a', 'b'].map((digit) => `${digit.repeat(32)}.tmp`);
  fs.writeFileSync(join(staging, oldDraft), 'x');
  for (const name of fs.readdirSync(staging)) fs.utimesSync(join(staging, name), 0, 0);
  fs.writeFileSync(join(staging, newDraft), 'x');
  await store.prepare();
  t.equal(await store.completeUpload(upload, etags), 'completed');
  t.same(fs.readdirSync(staging), [newDraft]);
});

t.test('a file that is deleted while it is looked at is absent', async (t) => {
  const { store } = await setUp(t);
  await store.create('a', Buffer.from('text'));
  const deleteFirst = (call: string, path: string) => call === 'open' && fs.rmSync(path);
  t.equal(await watching(deleteFirst, () => store.head('a')), undefined);
});
