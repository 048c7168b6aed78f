import t from 'tap';
import { sleep } from '../../../src/base/clock.js';
import { PenstockError } from '../../../src/base/errors.js';
import { DAY, HOUR, KiB, MiB, MINUTE, SECOND } from '../../../src/base/units.js';
import { fileKey } from '../../../src/sink/commit/file-name.js';
import { CHECKPOINT_MS, records, RETENTION_MS, Rig } from './rig.js';

const denied = () => Promise.reject(new PenstockError('store.denied', 'not allowed'));

t.test('an idle partition gets an entry with no files, and then one a day', async (t) => {
  const rig = new Rig();
  const kinds = () => rig.entries.map(({ kind }) => kind);
  (await rig.claim()).writer.append(records(0, 10));
  await rig.timeline.run(DAY);
  t.same(kinds(), ['claim', 'data', 'idle']);
  t.match(rig.entries[2], { from: 10, to: 10, files: { length: 0 } });
  await rig.timeline.run(1.5 * DAY);
  t.same(kinds(), ['claim', 'data', 'idle', 'idle', 'idle']);
});

t.test(
  'news of an end that is no further moves nothing, and does not put off idling',
  async (t) => {
    const rig = new Rig();
    const { writer, offsets } = await rig.claim();
    writer.append(records(0, 10));
    for (const end of [10, 8, 10, 8, 10, 8]) {
      writer.append({ ...records(end, end), blocks: [] });
      await rig.timeline.run(CHECKPOINT_MS / 2);
    }
    t.same(offsets, [10]);
    t.match(rig.entries.at(-1), { kind: 'idle', to: 10 });
  },
);

t.test('an idle owner notices a newer claim', async (t) => {
  const rig = new Rig();
  const { failures } = await rig.claim();
  await rig.claim();
  await rig.timeline.run(12 * CHECKPOINT_MS);
  t.match(failures, [{ code: 'log.fenced', retryable: true }]);
});

t.test('entries go after the retention, except the newest', async (t) => {
  const rig = new Rig();
  const { host } = await rig.claim();
  await rig.timeline.run(2 * RETENTION_MS);
  const age = rig.timeline.now() - rig.entries[0]!.at;
  t.ok(age > RETENTION_MS - 1.1 * DAY && age < RETENTION_MS + DAY / 2, 'the owner prunes');

  host.state = 'dead';
  const newest = rig.entries.at(-1);
  await rig.log.prune(Infinity);
  t.same(rig.entries, [newest]);
});

t.test('a drain prunes before it ends, but does not wait long for that', async (t) => {
  const rig = new Rig();
  async function drain(from: number) {
    const { sink, writer, troubles } = await rig.claim();
    writer.append(records(from, from + 10));
    await rig.settle(writer.finish());
    await rig.settle(sink.close(true));
    t.same(troubles, []);
    return rig.entries.map(({ seq }) => seq);
  }
  t.same(await drain(0), [0, 1, 2]);
  await rig.timeline.run(RETENTION_MS + DAY);
  t.same(await drain(10), [3, 4, 5]);
  await rig.timeline.run(RETENTION_MS + DAY);
  rig.store.delete = () => new Promise(() => {});
  t.same(await drain(20), [3, 4, 5, 6, 7, 8]);
});

t.test('a bucket that refuses deletes and aborts holds up no commit', async (t) => {
  const rig = new Rig();
  const { sink, writer, offsets, failures, troubles } = await rig.claim();
  const name = { partition: 0, firstOffset: 0, logId: rig.entries[0]!.logId, claim: 0 };
  for (let counter = 0; counter < 100; counter++) {
    await rig.store.beginUpload(fileKey('day', { ...name, counter }, ''));
  }
  Object.assign(rig.store, { delete: denied, abortUpload: denied });
  await rig.timeline.run(RETENTION_MS + DAY);
  writer.append(records(0, 10));
  await rig.settle(writer.finish());
  await rig.settle(sink.close(false));
  t.same([offsets, failures], [[10], []]);
  t.match(troubles, [{ code: 'store.denied' }]);
});

t.test('a refused upload waits for access, but an impossible name stops', async (t) => {
  const rig = new Rig();
  const { writer, offsets, failures } = await rig.claim();
  const { beginUpload } = rig.store;
  rig.store.beginUpload = denied;
  writer.append(records(0, 10));
  await rig.timeline.run(1.1 * CHECKPOINT_MS);
  t.same(offsets, []);
  rig.store.beginUpload = beginUpload;
  await rig.timeline.run(CHECKPOINT_MS);
  t.same(offsets, [10]);

  rig.store.beginUpload = () => Promise.reject(new PenstockError('store.bad-name', 'too long'));
  writer.append(records(10, 20));
  await rig.timeline.run(CHECKPOINT_MS);
  t.match(failures, [{ code: 'store.bad-name', retryable: false }]);
});

t.test('only uploads that can never be committed are swept', async (t) => {
  const rig = new Rig();
  await rig.commitAndCrash(0, 10);
  const { logId } = rig.entries[0]!;
  const keyOf = (logId: string, claim: number) =>
    fileKey('day', { partition: 0, firstOffset: 10, logId, claim, counter: 0 }, '.txt');
  const kept = ['day/part-0-17', keyOf('abcdef01', 1), keyOf(logId, 2), keyOf(logId, 3)];
  for (const key of [keyOf(logId, 1), ...kept]) await rig.store.beginUpload(key);

  await rig.claim();
  await rig.timeline.run(CHECKPOINT_MS);
  t.same(
    [...rig.store.uploads.values()].map(({ key }) => key),
    kept,
    "Flink's, another log's, the owner's own and a newer claim's stay",
  );
});

t.test("a finished writer's twin upload is swept, though no one claims after it", async (t) => {
  const rig = new Rig();
  const { sink, writer } = await rig.claim();
  writer.append(records(0, 10));
  await rig.settle(writer.finish());
  await rig.store.beginUpload(rig.files[0]!);
  await rig.timeline.run(2 * CHECKPOINT_MS);
  await rig.settle(sink.close(true));
  t.equal(rig.store.uploads.size, 0);
});

t.test('errors.maxRatio stops a partition before its dead letters are committed', async (t) => {
  const rig = new Rig();
  const { writer, offsets, failures } = await rig.claim();
  writer.append(records(0, 50, 50));
  writer.append(records(50, 100));
  await rig.timeline.run(CHECKPOINT_MS);
  t.same([offsets, failures], [[100], []], 'a few failures, or exactly the ratio, pass');

  writer.append(records(100, 110, 10));
  await rig.timeline.run(2 * CHECKPOINT_MS);
  t.match(failures, [
    {
      code: 'record.too-many-failures',
      retryable: false,
      message: /60 of the 110.* 60 with record.bad-json, as at offset 100: No JSON\. /,
    },
  ]);
  t.same([offsets, rig.files.length, rig.store.uploads.size], [[100], 1, 0]);
});

t.test('errors.maxRatio judges recent records, not all since the claim', async (t) => {
  const { writer, failures } = await new Rig().claim();
  writer.append(records(0, 100_000));
  writer.append(records(100_000, 101_000, 1000));
  t.match(failures, [{ code: 'record.too-many-failures' }]);
});

t.test('once versioning comes on, the next claim probes the store first', async (t) => {
  const rig = new Rig();
  const { sink, writer } = await rig.claim();
  const { create } = rig.store;
  rig.store.create = () => Promise.reject(new PenstockError('store.versioning-changed', 'now on'));
  rig.store.prepare = async () => void (rig.store.create = create);
  writer.append(records(0, 10));
  await t.rejects(rig.settle(writer.finish()), {
    code: 'store.versioning-changed',
    retryable: true,
  });

  const next = sink.writer(rig.log.partition, { committed() {}, failed() {} });
  t.match(await rig.settle(next.claim({ groupOffset: 0, start: 0 })), { claim: 2, to: 0 });
});

t.test('a file whose time has passed holds no memory until the checkpoint', async (t) => {
  const rig = new Rig();
  Object.assign(rig.store, { partBytes: MiB });
  const { writer, account } = await rig.claim();
  const bytes = Buffer.alloc(100 * KiB);
  for (let hour = 0; hour < 20; hour++) {
    const delivery = records(hour, hour + 1);
    const place = { folder: `${hour}`, folderEnd: (hour + 1) * HOUR, lease: { bytes } };
    const blocks = [{ ...delivery.blocks[0]!, ...place }];
    writer.append({ ...delivery, blocks, maxTime: hour * HOUR });
  }
  t.equal(account.filling, bytes.length);
  await rig.settle(writer.finish());
  t.equal(rig.files.length, 20);
});

for (const how of ['refuses', 'hangs']) {
  t.test(`a closed sink leaves a store that ${how} alone`, async (t) => {
    const rig = new Rig();
    const { sink, writer } = await rig.claim();
    for (let at = 0; at < 200; at++) {
      const delivery = records(at, at + 1);
      const place = { folder: `${at}`, lease: { bytes: Buffer.alloc(2 * KiB) } };
      writer.append({ ...delivery, blocks: [{ ...delivery.blocks[0]!, ...place }] });
    }
    await rig.timeline.run(SECOND);
    let calls = 0;
    const down = async () => {
      calls++;
      await sleep(rig.timeline, how === 'hangs' ? MINUTE : 1);
      throw new PenstockError('store.unavailable', 'down', { retryable: true });
    };
    const list = () => ({ [Symbol.asyncIterator]: () => ({ next: down }) });
    Object.assign(rig.store, { create: down, abortUpload: down, list, listUploads: list });
    const pinning = t.rejects(sink.pinStart('events', [0]), { code: 'log.abandoned' });
    writer.abandon();

    await rig.settle(sink.close(true));
    const callsAtClose = calls;
    await rig.timeline.run(DAY);
    await pinning;
    t.same([calls, rig.timeline.hasTimers], [callsAtClose, false]);
  });
}
