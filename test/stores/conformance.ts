import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { Test } from 'tap';
import { crc64 } from '../../src/base/bytes/checksums.js';
import type { Store } from '../../src/stores/store.js';
import { collect } from '../support/collect.js';
import { keysIn, partOf, publish, stage, textOf } from '../support/stores.js';

async function isHeadOf(t: Test, store: Store, key: string, bytes: Buffer) {
  const proof = store.url.startsWith('s3:') ? { isMarked: true } : { crc64: crc64(bytes) };
  t.same(await store.head(key), { size: bytes.length, ...proof });
}

const AWKWARD_KEYS = [
  'a b+c',
  'dt=2024-01-01/c=a%2Fb/part',
  "q?#&=*()'~!",
  '<x>&amp;"',
  '订单/😀',
  'tab\tbell\x07',
  ' padded ',
  '007',
  'back\\slash',
  '__proto__',
];

const CASES: Record<string, (t: Test, store: Store, name: string) => Promise<void>> = {
  async 'prepare leaves nothing, and can be repeated'(t, store) {
    await Promise.all([store.prepare(), store.prepare()]);
    t.same(await keysIn(store), []);
    t.same(await collect(store.listUploads()), []);
  },

  async 'the first create stays'(t, store) {
    for (const [key, first] of [
      ['full', 'one'],
      ['empty', ''],
    ] as const) {
      t.equal(await store.create(key, Buffer.from(first)), 'created');
      t.equal(await store.create(key, Buffer.from('two')), 'exists');
      t.equal(await store.create(key, Buffer.alloc(0)), 'exists');
      t.equal(await textOf(store, key), first);
      await isHeadOf(t, store, key, Buffer.from(first));
    }
  },

  async 'one of many rivals creates a key'(t, store) {
    const rivals = Array.from({ length: 16 }, (_, n) => store.create('a/b', Buffer.from(`${n}`)));
    const results = await Promise.all(rivals);
    t.equal(results.filter((result) => result === 'created').length, 1);
    t.equal(await textOf(store, 'a/b'), `${results.indexOf('created')}`);
  },

  async 'an overwritten object is always whole'(t, store) {
    const texts = ['a', 'b', 'c', 'd'].map((letter, n) => letter.repeat(1 + 20_000 * n));
    await store.overwrite('a/hint', Buffer.from(texts[0]));
    const race = texts.map(async (text) => {
      await store.overwrite('a/hint', Buffer.from(text));
      return textOf(store, 'a/hint');
    });
    for (const seen of await Promise.all(race)) t.ok(texts.includes(seen));
    await store.overwrite('a/hint', Buffer.from('last'));
    t.equal(await store.create('a/hint', Buffer.from('late')), 'exists');
    t.equal(await textOf(store, 'a/hint'), 'last');
    t.same(await keysIn(store), ['a/hint']);
  },

  async 'an absent key'(t, store) {
    await store.create('folder/gone', Buffer.from('x'));
    await store.create('file', Buffer.from('x'));
    await store.delete('folder/gone');
    await store.delete('never');
    for (const key of ['folder/gone', 'never', 'folder', 'file/below']) {
      t.equal(await store.head(key), undefined);
      await t.rejects(textOf(store, key), { code: 'store.not-found', retryable: false });
    }
    t.same(await keysIn(store), ['file']);
  },

  async 'lists by prefix in byte order'(t, store) {
    const keys = ['a-b', 'a.b', 'a/b/c', 'a/c', 'a0', 'b', 'z', 'é', '\uff21', '😀'];
    for (const key of keys.toReversed()) await store.create(key, Buffer.from(key));
    t.same(await keysIn(store), keys);
    t.same(await keysIn(store, '', 1), keys);
    t.same(await keysIn(store, 'a'), keys.slice(0, 5));
    t.same(await keysIn(store, 'a/'), ['a/b/c', 'a/c']);
    t.same(await keysIn(store, 'a/b'), ['a/b/c']);
    t.same(await keysIn(store, 'none/'), []);
    const [{ size, modifiedAt }] = await collect(store.list('😀'));
    t.equal(size, 4);
    t.ok(modifiedAt > Date.UTC(2020, 0), 'the time is in milliseconds');
  },

  async 'awkward names come back unchanged'(t, store) {
    const staged = await Promise.all(AWKWARD_KEYS.map((key) => stage(store, key, key)));
    const pairs = (uploads) => uploads.map(({ key, uploadId }) => `${key} ${uploadId}`).sort();
    t.same(pairs(await collect(store.listUploads())), pairs(staged.map(({ upload }) => upload)));
    for (const { upload, etags } of staged) await store.completeUpload(upload, etags);
    t.same((await keysIn(store)).sort(), AWKWARD_KEYS.toSorted());
    for (const key of AWKWARD_KEYS) {
      t.equal(await textOf(store, key), key);
      t.same(await keysIn(store, key), [key]);
    }
  },

  async 'refuses a key that could leave the sink'(t, store) {
    for (const key of ['../x', 'a/../../x', './x', '/x', '', 'a\0b', '\ud800']) {
      await t.rejects(store.create(key, Buffer.from('x')), { code: 'store.bad-name' });
      await t.rejects(store.overwrite(key, Buffer.from('x')), { code: 'store.bad-name' });
      await t.rejects(store.beginUpload(key), { code: 'store.bad-name' });
    }
  },

  async 'parts come at once, repeated and in any order, from shared memory'(t, store) {
    const partBytes = Math.max(150_000, store.minPartBytes);
    const whole = randomBytes(2 * partBytes + 7);
    const shared = new Uint8Array(new SharedArrayBuffer(whole.length));
    shared.set(whole);
    const tinyViews = Array.from({ length: 2999 }, (_, n) => shared.subarray(n * 50, n * 50 + 50));
    const cuts = [0, 0, 10, 90_000, 90_010, partBytes].map((cut) => partBytes + cut);
    const parts = [
      partOf([...tinyViews, shared.subarray(2999 * 50, partBytes)], 1, 0),
      partOf(
        cuts.slice(1).map((end, n) => shared.subarray(cuts[n], end)),
        2,
        partBytes,
      ),
      partOf([shared.subarray(2 * partBytes)], 3, 2 * partBytes),
    ];
    const upload = { key: 'day/part', uploadId: await store.beginUpload('day/part') };
    const sent = [...parts.toReversed(), parts[1]].map((part) => store.uploadPart(upload, part));
    const etags = (await Promise.all(sent)).slice(0, 3).reverse();
    shared.fill(0);
    await store.flushUpload(upload);

    t.same(await keysIn(store), [], 'nothing shows yet');
    t.same(await keysIn(store, '_penstock/uploads/'), []);
    t.equal(await store.head(upload.key), undefined);
    t.equal(await store.completeUpload(upload, etags), 'completed');
    t.ok(whole.equals(await buffer(store.read(upload.key))));
    await isHeadOf(t, store, upload.key, whole);
    t.same(await collect(store.listUploads()), []);
  },

  async 'a damaged part fails where a server can tell, and can be sent again'(t, store) {
    const { upload } = await stage(store, 'part');
    const part = partOf([Buffer.from('right')]);
    const sending = store.uploadPart(upload, { ...part, buffers: [Buffer.from('wrong')] });
    // A directory has no server. S3 checks a CRC-32, so its own suite damages a part on the way.
    if (/^(file|s3):/.test(store.url)) await sending;
    else await t.rejects(sending, { code: 'store.checksum', retryable: true });
    await store.completeUpload(upload, [await store.uploadPart(upload, part)]);
    t.equal(await textOf(store, 'part'), 'right');
  },

  async 'an upload that has ended takes nothing more'(t, store) {
    const completed = await stage(store, 'completed', 'kept');
    const aborted = await stage(store, 'aborted', 'lost');
    await store.completeUpload(completed.upload, completed.etags);
    await store.abortUpload(aborted.upload);
    for (const { upload, etags } of [completed, aborted]) {
      await t.rejects(store.uploadPart(upload, partOf([Buffer.from('late')])), {
        code: 'store.upload-gone',
        retryable: false,
      });
      t.equal(await store.completeUpload(upload, etags), 'gone');
      await store.abortUpload(upload);
    }
    t.same(await keysIn(store), ['completed']);
    t.equal(await textOf(store, 'completed'), 'kept');
    t.same(await collect(store.listUploads()), []);
  },

  async 'of two uploads to one key, the second is refused'(t, store, name) {
    const [first, second] = [await stage(store, 'k', 'first'), await stage(store, 'k', 'second')];
    t.equal(await store.completeUpload(first.upload, first.etags), 'completed');
    // With versioning, only the rule that names are never reused prevents this.
    if (name.includes('versioning')) return;
    t.equal(await store.completeUpload(second.upload, second.etags), 'gone');
    t.equal(await textOf(store, 'k'), 'first');
  },

  async 'a part under the minimum is refused only at the end'(t, store) {
    const bodies = (size: number) => [Buffer.alloc(size, 'a'), 'z'];
    t.equal(await publish(store, 'enough', ...bodies(store.minPartBytes || 1)), 'completed');
    if (store.minPartBytes === 0) return;
    const { upload, etags } = await stage(store, 'short', ...bodies(store.minPartBytes - 1));
    await t.rejects(store.completeUpload(upload, etags), { code: 'store.rejected' });
  },

  async 'an upload that lacks a listed part is not published'(t, store) {
    const { upload, etags } = await stage(store, 'part', Buffer.alloc(store.minPartBytes || 1));
    await t.rejects(store.completeUpload(upload, [...etags, ...etags]), { code: 'store.rejected' });
    t.same(await keysIn(store), []);
  },
};

/** What every store must do. `open` gives an empty one. */
export async function testConformance(t: Test, name: string, open: (t: Test) => Promise<Store>) {
  await t.test(name, async (t) => {
    for (const [title, run] of Object.entries(CASES)) {
      await t.test(title, async (t) => {
        const store = await open(t);
        await store.prepare();
        await run(t, store, name);
      });
    }
  });
}
