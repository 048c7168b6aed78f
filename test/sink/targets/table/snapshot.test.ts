import t from 'tap';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import { summarize } from '../../../../src/formats/iceberg/manifest-partitions.js';
import { currentSnapshot } from '../../../../src/formats/iceberg/metadata.js';
import { compare, deserialize, serialize } from '../../../../src/formats/iceberg/values.js';
import { deletesOf, type LiveFile } from '../../../../src/sink/targets/table/snapshot-files.js';
import { readList, readManifest } from '../../../../src/sink/targets/table/snapshot-store.js';
import { EVERY_TYPE, everyTypeTable } from './every-type.js';
import { commit, Rig } from './rig.js';

const hex = (serialized: string) => Buffer.from(serialized, 'base64').toString('hex');
const listOf = async (rig: Rig) => readList(await rig.open(), currentSnapshot(rig.metadata));

t.test('values have the bytes and the order that the format gives them', async (t) => {
  t.equal(hex(serialize('int', -2)), 'feffffff');
  t.equal(hex(serialize('timestamp', 1n)), '0100000000000000');
  const decimals = [0n, 127n, 128n, -128n, -129n].map((one) => hex(serialize('decimal(9,2)', one)));
  t.same(decimals, ['00', '7f', '0080', '80', 'ff7f']);
  t.equal(deserialize('long', serialize('int', -7)), -7n);
  t.equal(deserialize('double', serialize('float', 1.5)), 1.5);
  for (const [type, values] of EVERY_TYPE) {
    const serialized = values.map((value) => serialize(type, value));
    t.strictSame(
      serialized.map((one) => deserialize(type, one)),
      values,
      type,
    );
    t.same(
      serialized.toReversed().sort((a, b) => compare(type, a, b)),
      serialized,
      type,
    );
  }
});

t.test('partitions of every type come back, and the list bounds them', async (t) => {
  const { metadata, tuples } = everyTypeTable();
  const rig = new Rig(metadata);
  const files = tuples.map((partition) => ({ ...rig.file(0, 10), partition, splits: [4] }));
  await commit(await rig.open(), files);
  t.strictSame(
    await rig.live(),
    files.map((file) => ({ ...file, sequence: 1 })),
  );
  t.same(
    (await listOf(rig))[0]!.partitions,
    EVERY_TYPE.map(([type, values]) => ({
      hasNull: true,
      hasNan: values.some(Number.isNaN),
      lower: serialize(type, values[0]!),
      upper: serialize(
        type,
        values.findLast((value) => !Number.isNaN(value))!,
      ),
    })),
  );
});

t.test('UUIDs that readers order differently get no bounds', async (t) => {
  const uuids = (...bytes: number[]) =>
    bytes.map((byte) => [serialize('uuid', Buffer.alloc(16, byte))]);
  t.equal(summarize(['uuid'], uuids(1, 0x80)), null);
  t.match(summarize(['uuid'], uuids(0x90, 0x80)), [{ lower: uuids(0x80)[0]![0] }]);
});

t.test('removal keeps sequence numbers, marks the entry once, and counts', async (t) => {
  const rig = new Rig();
  const table = await rig.open();
  const [a, b, c] = [rig.file(1, 10), rig.file(1, 20), rig.file(2, 40)];
  await commit(table, [a, b]);
  rig.clock.time -= 5000;
  await commit(table, [c], { operation: 'overwrite', removed: new Set([a.path]) });
  t.match(await rig.live(), [
    { path: c.path, sequence: 2 },
    { path: b.path, sequence: 1 },
  ]);
  const [first, second] = rig.metadata.snapshots;
  t.ok(second!['timestamp-ms'] > first!['timestamp-ms']);
  t.has(second!.summary, {
    'deleted-data-files': '1',
    'total-records': '2',
    'total-files-size': '60',
  });
  t.match(await readManifest(table, (await listOf(rig))[1]!), [
    { status: 'deleted', snapshotId: second!['snapshot-id'], sequence: 1, fileSequence: 1 },
    { status: 'existing', snapshotId: first!['snapshot-id'], sequence: 1, fileSequence: 1 },
  ]);
  await t.rejects(commit(table, [], { removed: new Set([a.path]) }), { code: 'table.not-live' });
});

t.test('a retry reuses its manifest, and what it no longer needs is deleted', async (t) => {
  const rig = new Rig();
  const [table, rival] = [await rig.open(), await rig.open()];
  await commit(rival, [rig.file(1, 10)]);
  await commit(table, [rig.file(1, 10)]);
  t.equal(table.conflicts, 1);
  t.match(await rig.live(), [{ sequence: 2 }, { sequence: 1 }]);
  t.same([rig.keys(/open\.avro/).length, rig.keys(/list\.avro/).length], [2, 2]);
});

t.test("a first snapshot keeps its files, though a branch's has the same number", async (t) => {
  const rig = new Rig();
  const table = await rig.open();
  await commit(await rig.open(), [rig.file(1, 10)]);
  rig.metadata = { ...rig.metadata, refs: { audit: rig.metadata.refs.main! } };
  delete rig.metadata['current-snapshot-id'];
  await commit(table, [rig.file(2, 10)]);
  await commit(table, [rig.file(3, 10)]);
  t.match(await rig.live(), [{ sequence: 2 }, { sequence: 1 }]);
});

t.test('appends merge manifests as the properties ask', async (t) => {
  const lengthAfter = async (properties: Record<string, string>) => {
    const rig = new Rig({
      properties: { 'commit.manifest.min-count-to-merge': '5', ...properties },
    });
    const table = await rig.open();
    for (let day = 1; day <= 20; day++) await commit(table, [rig.file(day, 10)]);
    const sequences = (await rig.live()).map(({ sequence }) => sequence).sort((a, b) => a - b);
    t.same(
      sequences,
      Array.from({ length: 20 }, (_, index) => index + 1),
    );
    return (await listOf(rig)).length;
  };
  t.equal(await lengthAfter({}), 4);
  t.equal(await lengthAfter({ 'commit.manifest-merge.enabled': 'false' }), 20);
  t.equal(await lengthAfter({ 'commit.manifest.target-size-bytes': '100' }), 20);
});

t.test('old partitions survive a promotion and the loss of their source', async (t) => {
  const schemaWith = (id: number, ...types: string[]) => ({
    type: 'struct' as const,
    'schema-id': id,
    fields: types.map((type) => ({ id: 1, name: 'n', type, required: false })),
  });
  const fields = [{ 'source-id': 1, 'field-id': 1000, name: 'n', transform: 'identity' }];
  const rig = new Rig({
    schemas: [schemaWith(0, 'int')],
    'partition-specs': [{ 'spec-id': 0, fields }],
  });
  const files = [1, 2, 3, 4].map(() => rig.file(-3, 10));
  await commit(await rig.open(), files);
  const histories = [
    [schemaWith(0, 'int'), schemaWith(1, 'long')],
    [schemaWith(1, 'long'), schemaWith(2)],
    [schemaWith(2)],
  ];
  for (const schemas of histories) {
    rig.metadata = { ...rig.metadata, schemas, 'current-schema-id': schemas.at(-1)!['schema-id'] };
    await commit(await rig.open(), [], { removed: new Set([files.pop()!.path]) });
    t.same((await rig.live())[0]!.partition, [serialize('long', -3)]);
  }
});

t.test('a manifest that is absent or damaged is named', async (t) => {
  const rig = new Rig();
  await commit(await rig.open(), [rig.file(1, 10)]);
  const path = rig.keys(/open\.avro/)[0]!;
  const object = rig.store.objects.get(path)!;
  object.bytes = object.bytes.subarray(0, -20);
  await t.rejects(rig.live(), { code: 'table.damaged', message: path });
  rig.store.objects.delete(path);
  await t.rejects(rig.live(), { code: 'table.file-missing', message: path });
});

t.test('delete files apply by sequence number, partition and path', async (t) => {
  const rig = new Rig();
  const data = { ...rig.file(1, 10), sequence: 5 };
  const applies = (content: DataFile['content'], own: Partial<LiveFile>) =>
    deletesOf(data, [{ ...data, content, columns: [], ...own }]).length === 1;
  const paths = (lower: string, upper: string) => [
    { id: 2147483546, lower: serialize('string', lower), upper: serialize('string', upper) },
  ];
  t.ok(applies('position-deletes', {}));
  t.ok(applies('position-deletes', { columns: paths('a', 'z') }));
  t.notOk(applies('position-deletes', { columns: paths('a', 'b') }));
  t.notOk(applies('position-deletes', { sequence: 4 }));
  t.notOk(applies('position-deletes', { referenced: 'another' }));
  t.notOk(applies('position-deletes', { partition: [null] }));
  t.notOk(applies('equality-deletes', {}));
  t.ok(applies('equality-deletes', { sequence: 6 }));
  t.notOk(applies('equality-deletes', { sequence: 6, partition: [null] }));
  t.ok(applies('equality-deletes', { sequence: 6, specId: 1, partition: [] }));
});
