import t from 'tap';
import { PenstockError } from '../../../../src/base/errors.js';
import { DAY, HOUR, MiB, MINUTE } from '../../../../src/base/units.js';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import type { TableMetadata } from '../../../../src/formats/iceberg/metadata.js';
import type { Rewrite } from '../../../../src/sink/targets/table/rewriter.js';
import { mergedName, metadataPath } from '../../../../src/sink/targets/table/snapshot-names.js';
import { expirable } from '../../../../src/sink/targets/table/upkeep/expiry.js';
import { commit } from './rig.js';
import { TARGET, UpkeepRig } from './upkeep-rig.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const sequences = (rig: UpkeepRig) => rig.metadata.snapshots.map((one) => one['sequence-number']);

/** A table with four small files of one day, which hold the rows 0 to 3. */
async function withSmallFiles(keep = 100) {
  const rig = new UpkeepRig();
  const files = range(4).map((row) => rig.file(1, 3000, [row]));
  const other = await rig.daemon({ keep });
  await other.add(...files);
  return { rig, files, other };
}

t.test('small files are merged in one commit, apart from large ones', async (t) => {
  const rig = new UpkeepRig();
  const { add, run, upkeep } = await rig.daemon();
  const large = [rig.file(1, 20 * MiB), ...range(4).map(() => rig.file(3, TARGET / 4))];
  const orc = range(4).map(() => ({ ...rig.file(4, 3000), format: 'ORC' }));
  await add(...large, ...orc, ...range(10).map((at) => rig.file(1 + (at % 2), 3000)));
  const before = await rig.rows();
  await run();
  t.same(
    rig.rewrites.map((files) => files.length),
    [5, 5],
  );
  t.same(await rig.rows(), before);
  t.same(sequences(rig), [1, 2]);
  t.has(rig.metadata.snapshots[1]!.summary, { operation: 'replace', 'total-data-files': '11' });
  t.equal(upkeep.smallFiles, 2);
  rig.clock.time += HOUR;
  await run();
  t.equal(rig.rewrites.length, 2, 'a few late rows are not worth writing 20 MiB again');
});

t.test('a backlog is written once, in bounded rounds, into files of the target size', async (t) => {
  const rig = new UpkeepRig();
  const { add, run } = await rig.daemon();
  await add(...range(160).map(() => rig.file(1, TARGET / 8)));
  await run();
  t.same(
    rig.rewrites.map((files) => files.length),
    range(20).map(() => 8),
  );
  t.same(sequences(rig), [1, 2, 3, 4]);
});

t.test('position deletes are applied, and dropped once they apply to nothing', async (t) => {
  const { rig, other } = await withSmallFiles();
  await other.add(
    ...range(4).map((row) => rig.file(2, 3000, [10 + row])),
    rig.file(2, TARGET, [20]),
  );
  const shared = rig.deletes(2, [10, 20]);
  await other.add(rig.deletes(1, [1]), shared);
  await other.run();
  t.same(await rig.rows(), [0, 2, 3, 11, 12, 13]);
  const live = await rig.live();
  t.same(
    live.flatMap((one) => (one.content === 'data' ? [] : one.path)),
    [shared.path],
  );
  t.equal(live.length, 4);
});

t.test('files that equality deletes apply to are left alone', async (t) => {
  const { rig, other } = await withSmallFiles();
  await other.add(rig.deletes(1, [1], { content: 'equality-deletes' }));
  await other.run();
  t.same(rig.rewrites, []);
});

t.test('so are those under equality deletes of a spec whose fields are all void', async (t) => {
  const { rig, other } = await withSmallFiles();
  const [byDay] = rig.metadata['partition-specs'];
  const fields = byDay!.fields.map((field) => ({ ...field, transform: 'void' }));
  rig.metadata = { ...rig.metadata, 'partition-specs': [byDay!, { 'spec-id': 1, fields }] };
  await other.table.refresh();
  await other.add(
    rig.deletes(1, [1], { content: 'equality-deletes', specId: 1, partition: [null] }),
  );
  await other.run();
  t.same(rig.rewrites, []);
});

t.test('an output is deleted if the table changed under it', async (t) => {
  type Scene = Awaited<ReturnType<typeof withSmallFiles>>;
  const changes: Record<string, (scene: Scene) => unknown> = {
    'an input was removed': ({ other, files }) =>
      commit(other.table, [], { removed: new Set([files[0]!.path]) }),
    'a row was deleted': ({ other, rig }) => other.add(rig.deletes(1, [2])),
    'a key was deleted': ({ other, rig }) =>
      other.add(rig.deletes(1, [2], { content: 'equality-deletes' })),
    'a column was widened': ({ other, rig }) => {
      rig.metadata = { ...rig.metadata, properties: { 'penstock.widened': '{"1":3}' } };
      return other.add();
    },
    'the process was frozen for days': ({ other, rig }) => {
      rig.clock.time += 2 * DAY;
      return other.add();
    },
  };
  for (const [name, change] of Object.entries(changes)) {
    const scene = await withSmallFiles();
    const { rig } = scene;
    const stop = new AbortController();
    let expected: number[] = [];
    const rewrite: Rewrite = async (...job) => {
      const output = await rig.rewrite(...job);
      await change(scene);
      expected = await rig.rows();
      stop.abort();
      return output;
    };
    await (await rig.daemon({ rewrite })).upkeep.run(stop.signal);
    t.same([await rig.rows(), rig.keys(/merged-/), await rig.unnamed()], [expected, [], []], name);
  }
});

t.test('a file that cannot be read is reported once, and holds up no other', async (t) => {
  const { rig, other } = await withSmallFiles();
  await other.add(...range(4).map(() => rig.file(2, 3000)));
  const rewrite: Rewrite = (...job) =>
    job[1][0]!.path.includes('day=1')
      ? Promise.reject(new PenstockError('table.unreadable', 'no field ids'))
      : rig.rewrite(...job);
  const { run } = await rig.daemon({ rewrite });
  await t.rejects(run(), { code: 'table.unreadable' });
  rig.clock.time += DAY;
  await run();
  t.equal((await rig.live()).length, 5);
});

t.test('a daemon leaves upkeep to one that has lately done it', async (t) => {
  const { rig, other } = await withSmallFiles();
  const { add, run } = await rig.daemon();
  await other.run();
  await add(...range(4).map(() => rig.file(1, 3000)));
  await run();
  t.equal(rig.rewrites.length, 1);
  rig.clock.time += 4 * MINUTE;
  await run();
  t.equal(rig.rewrites.length, 2);
  const next = await rig.daemon();
  await next.add(...range(4).map(() => rig.file(1, 3000)));
  await next.run();
  t.equal(rig.rewrites.length, 3, 'but not to one from before its start');
});

t.test('expiry keeps what refs, properties and a rollback need', async (t) => {
  const rig = new UpkeepRig();
  const { add } = await rig.daemon();
  for (const day of range(8)) {
    await add(rig.file(day, 3000));
    rig.clock.time += HOUR;
  }
  const { snapshots, refs } = rig.metadata;
  const at = (sequence: number, type: 'tag' | 'branch' = 'branch') => ({
    type,
    'snapshot-id': snapshots[sequence - 1]!['snapshot-id'],
  });
  const gone = (own: Partial<TableMetadata>, later = 0) =>
    expirable({ ...rig.metadata, ...own }, 2, rig.clock.now() + later).map(
      (one) => one['sequence-number'],
    );
  t.same(gone({}), [1, 2, 3, 4, 5, 6]);
  t.same(gone({ refs: { ...refs, tag: at(2, 'tag'), audit: at(5) } }), [1, 3, 6]);
  const deep = { ...at(5), 'min-snapshots-to-keep': 4 };
  t.same(gone({ refs: { ...refs, deep } }), [1, 6]);
  t.same(gone({ properties: { 'history.expire.min-snapshots-to-keep': '5' } }), [1, 2, 3]);
  t.same(gone({ properties: { 'history.expire.max-snapshot-age-ms': `${6 * HOUR}` } }), [1, 2]);
  t.same(gone({ properties: { 'gc.enabled': 'false' } }), []);
  const rolledBack = { refs: { main: at(5) }, 'current-snapshot-id': at(5)['snapshot-id'] };
  t.same(gone(rolledBack), [1, 2, 3]);
  t.same(gone(rolledBack, 6 * DAY), [1, 2, 3, 6, 7, 8]);
  const cursor = { version: 1, snapshot: `${at(8)['snapshot-id']}`, sequence: 8, logs: {} };
  t.same(gone({ ...rolledBack, properties: { 'penstock.cursor.a': JSON.stringify(cursor) } }), []);
});

t.test(
  "an expired snapshot's files stay for an hour, and then any daemon deletes them",
  async (t) => {
    const { rig, files, other } = await withSmallFiles(1);
    const outside: DataFile = { ...rig.file(1, 3000, [9]), path: 'memory://store/t2/a.parquet' };
    await rig.store.create(outside.path, Buffer.from('[9]'));
    await other.add(outside);
    const { snapshots } = rig.metadata;
    await other.run();
    t.same(sequences(rig), [3]);
    rig.clock.time += HOUR - 1;
    await (await rig.daemon()).run();
    await t.resolves(rig.named(snapshots));
    rig.clock.time += 1;
    await (await rig.daemon()).run();
    t.same(rig.keys(/trash|t2/), [outside.path]);
    t.notOk(files.some(({ path }) => rig.store.objects.has(path)));
    t.same(await rig.rows(), [0, 1, 2, 3, 9]);
    rig.store.objects.delete(rig.keys(/merged-/)[0]!);
    await t.rejects(rig.named(), { code: 'table.file-missing' }, 'the checker can fail');
  },
);

t.test('a spec that was removed after its snapshots expired holds up no deletion', async (t) => {
  const { rig, files, other } = await withSmallFiles(1);
  await commit(other.table, [], { removed: new Set(files.map(({ path }) => path)) });
  await other.add();
  await other.run();
  const specs = [{ 'spec-id': 1, fields: [] }];
  rig.metadata = { ...rig.metadata, 'default-spec-id': 1, 'partition-specs': specs };
  rig.clock.time += HOUR;
  await other.run();
  t.same([rig.keys(/trash/), rig.keys(/list\.avro/).length], [[], 1]);
});

t.test('a tag keeps its files', async (t) => {
  const { rig, other } = await withSmallFiles(1);
  const { refs, snapshots } = rig.metadata;
  await other.add(rig.file(1, 3000, [4]));
  rig.metadata = {
    ...rig.metadata,
    refs: { ...rig.metadata.refs, tag: { ...refs.main!, type: 'tag' } },
  };
  await other.run();
  rig.clock.time += HOUR;
  await other.run();
  t.same(sequences(rig), [1, 3]);
  t.same(await rig.rows(snapshots[0]), [0, 1, 2, 3]);
  t.same(await rig.unnamed(), []);
});

t.test('the hour starts when the snapshots are seen gone, however late the commit', async (t) => {
  const { rig, other } = await withSmallFiles(1);
  const { snapshots } = rig.metadata;
  const commitNow = rig.commit.bind(rig);
  rig.commit = async (name, base, change) => {
    if (change.updates[0]!.action !== 'remove-snapshots') return commitNow(name, base, change);
    rig.clock.time += 2 * HOUR;
    await commitNow(name, base, change);
    throw new Error('crashed');
  };
  await t.rejects(other.run(), /crashed/);
  const { run } = await rig.daemon();
  await run();
  await t.resolves(rig.named(snapshots));
  rig.clock.time += HOUR;
  await run();
  t.same([await rig.unnamed(), rig.keys(/trash/)], [[], []]);
});

t.test('a store that refuses deletes is reported, and the record stays', async (t) => {
  const { rig, other } = await withSmallFiles(1);
  await other.run();
  rig.store.delete = () => Promise.reject(new PenstockError('store.denied', 'no'));
  rig.clock.time += HOUR;
  await t.rejects(other.run(), { code: 'store.denied', message: 'table.upkeep' });
  t.equal(rig.keys(/trash/).length, 1);
});

t.test("only this table's own week-old leftovers are swept", async (t) => {
  const { rig, other } = await withSmallFiles();
  const { table } = other;
  await other.run();
  const leave = async () => {
    const merged = rig.file(1, 3000, [], mergedName(table)).path;
    const paths = [merged, metadataPath(table, 'open'), metadataPath(table, 'list')];
    for (const path of paths) await rig.store.create(path, Buffer.alloc(0));
    await rig.store.beginUpload(merged);
    return paths;
  };
  const old = await leave();
  const waiting = rig.file(1, 3000).path;
  await rig.store.beginUpload(waiting);
  const anothers = old.map((path) => path.replace(table.uuid.slice(0, 8), '00000000'));
  for (const path of anothers) await rig.store.create(path, Buffer.alloc(0));
  rig.clock.time += 8 * DAY;
  const young = await leave();
  await other.add();
  await other.run();
  t.same((await rig.unnamed()).sort(), [waiting, ...anothers, ...young].sort());
  t.same(
    [...rig.store.uploads.values()].map(({ key }) => key),
    [waiting, young[0]],
  );
  t.equal(rig.keys(/swept/).length, 1);
});
