import t from 'tap';
import type { Failure } from '../../../../src/base/errors.js';
import { currentSchema, type Schema } from '../../../../src/formats/iceberg/metadata.js';
import { schemaOf } from '../../../support/table-files.js';
import { Lake } from './lake.js';

const POSITIONS = ['_topic: string', '_topic_partition: int', '_offset: long'];

t.test('a table is made from its rows, and new fields become columns', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon();
  await write([{ id: 1, user: { name: 'a' }, off: null }, {}]);
  await write([{ id: 2, user: { name: 'b', age: 7 }, tags: ['x'], any: [1, {}] }], 3);
  const own = ['id: long', 'user: struct', 'tags: list', 'any: list'];
  t.strictSame(await lake.columns(), [...own, ...POSITIONS]);
  t.strictSame(
    await lake.query('id::INT, "user".age::INT, "any", _topic, _topic_partition, _offset::INT'),
    [
      [1, null, null, 'events', 0, 0],
      [null, null, null, 'events', 0, 1],
      [2, 7, ['1', '{}'], 'events', 3, 0],
    ],
  );
});

t.test("a field with the name of one of Iceberg's metadata columns goes to _extra", async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon();
  await write([{ id: 1, _deleted: true, _partition: 7 }]);
  t.strictSame(await lake.query('id::INT, _extra'), [[1, '{"_deleted":true,"_partition":7}']]);
  const refusal = { message: /Iceberg keeps the name _file/ };
  await t.rejects(lake.daemon({ sink: { schema: { _file: 'string' } } }), refusal);
});

t.test('a whole price that gains a fraction widens its column', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon();
  await write([{ price: 10, item: { weight: 1 } }]);
  await write([{ price: 3 }, { price: 10.5, item: { weight: 0.25 } }]);
  t.strictSame(await lake.columns(), ['price: double', 'item: struct', ...POSITIONS]);
  t.strictSame(await lake.query('count(*)::INT, sum(price), sum(item.weight)'), [[3, 23.5, 1.25]]);
  t.strictSame(lake.deadLetters(), []);
});

t.test('a file that a rival wrote before a widening is rewritten', async (t) => {
  const lake = new Lake(t);
  const [first, second] = [await lake.daemon(), await lake.daemon()];
  await first.write([{ price: 10 }]);
  await second.write([{ price: 1 }], 1);
  lake.send([{ price: 2 }], 1);
  const finish = await second.stage(1);
  // The widening comes between the entry's decision and its fold.
  const { completeUpload } = lake.store;
  lake.store.completeUpload = async (...args) => {
    lake.store.completeUpload = completeUpload;
    await first.write([{ price: 0.5 }]);
    return lake.store.completeUpload(...args);
  };
  await finish();
  const { id } = currentSchema((await lake.table()).metadata).fields[0]!;
  t.ok((await lake.files()).every(({ columns }) => columns.some((one) => one.id === id)));
  t.strictSame(await lake.query('price'), [[10], [0.5], [1], [2]]);
});

t.test('what cannot be widened makes a dead letter', async (t) => {
  const cases = {
    'a stored value would change': [{}, '{"n":9007199254740993}'],
    'a partition is made of it': [{ table: { partitionBy: 'bucket(4, n)' } }, '{"n":1}'],
    'it is declared': [{ schema: { n: 'long' } }, '{"n":1}'],
    'there is too much to rewrite': [{ table: { widenBelow: '1B' } }, '{"n":1}'],
  } as const;
  for (const [why, [sink, first]] of Object.entries(cases)) {
    const lake = new Lake(t);
    const { write } = await lake.daemon({ sink });
    await write([first]);
    await write([{ n: 1.5 }, { n: 2 }, '{"n":1e999}', { n: 'many' }]);
    t.match(await lake.columns(), ['n: long'], why);
    t.strictSame(await lake.query('_offset::INT'), [[0], [2]]);
    t.strictSame(
      new Set(lake.deadLetters().map(({ code }) => code)),
      new Set(['record.wrong-type']),
    );
  }
});

t.test('a column that cannot be widened does not hold back another', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon();
  await write(['{"id":9007199254740993,"price":10}']);
  await write([{ id: 0.5 }, { price: 10.5 }]);
  t.strictSame(await lake.query('count(*)::INT, sum(price)'), [[2, 20.5]]);
  t.match(lake.deadLetters(), [{ offset: 1 }]);
  t.match(lake.troubles, [{ code: 'table.not-widened', message: /^id of/ }]);
});

t.test("another engine's table is followed", async (t) => {
  const lake = new Lake(t);
  const columns = { id: 'int!', key: 'uuid', raw: 'fixed[2]', at: { 'x!': 'long', y: 'long' } };
  await lake.create(schemaOf({ ...columns, by: ['int', 'string'], tags: ['string!'] }));
  const { write } = await lake.daemon();
  const key = '123e4567-e89b-12d3-a456-426614174000';
  const good = { id: 1, key, raw: 'QUI=', at: { x: 1 }, by: { 7: 'a' }, tags: ['t'] };
  const missing = [{}, { id: null }, { id: 1, at: { y: 1 } }, { id: 1, tags: [null] }];
  const wrong = [{ key: 'k' }, { raw: 'QQ==' }, { by: { a: 'b' } }, { id: 1.5 }];
  await write([good, ...missing, ...wrong.map((one) => ({ ...good, ...one })), { id: 2, more: 1 }]);
  t.strictSame(await lake.query('id, key, decode(raw), "by"[7], more::INT'), [
    [1, key, 'AB', 'a', null],
    [2, null, null, null, 1],
  ]);
  t.strictSame(
    lake.deadLetters().map(({ code }) => code),
    [...missing.map(() => 'record.missing-field'), ...wrong.map(() => 'record.wrong-type')],
  );
  t.match(currentSchema((await lake.table()).metadata).fields[0], { name: 'id', required: true });
});

/** As another engine would. */
async function alter(lake: Lake, change: (fields: Schema['fields']) => Schema['fields']) {
  const table = await lake.table();
  await table.change((metadata) => {
    const fields = change(currentSchema(metadata).fields);
    const schema = { type: 'struct', fields, 'schema-id': 9 } as const;
    const lastId = metadata['last-column-id'];
    return {
      requirements: [],
      updates: [
        { action: 'add-schema', schema, 'last-column-id': lastId },
        { action: 'set-current-schema', 'schema-id': -1 },
      ],
    };
  });
}

t.test('the first record after a column is altered is judged by the new one', async (t) => {
  const cases = {
    promoted: [{ type: 'long' }, { n: 2 ** 40 }],
    'made optional': [{ required: false }, {}],
    renamed: [{ name: 'm' }, { m: 7 }],
  } as const;
  for (const [how, [change, record]] of Object.entries(cases)) {
    const lake = new Lake(t);
    await lake.create(schemaOf({ n: 'int!' }));
    // With a long checkpoint, the table that it has seen still counts as fresh.
    const { write } = await lake.daemon({}, 60_000);
    await write([{ n: 1 }]);
    await alter(lake, ([n, ...positions]) => [{ ...n!, ...change }, ...positions]);
    await write([record]);
    t.strictSame(lake.deadLetters(), [], how);
    t.strictSame(await lake.query('_offset::INT'), [[0], [1]]);
  }
});

t.test("a row is in its partition just after the partition's source is renamed", async (t) => {
  const lake = new Lake(t);
  await lake.create(schemaOf({ n: 'int' }), [[1, 'truncate[10]']]);
  const { write } = await lake.daemon();
  await write([{ n: 17 }]);
  await alter(lake, ([n, ...positions]) => [{ ...n!, name: 'm' }, ...positions]);
  await write([{ m: 18 }]);
  const [first, second] = (await lake.files()).map(({ partition }) => partition);
  t.strictSame(second, first);
});

t.test('a column that another engine drops or promotes is followed', async (t) => {
  const lake = new Lake(t);
  await lake.create(schemaOf({ id: 'int', note: 'string' }));
  const { write } = await lake.daemon();
  await write([{ id: 1, note: 'old' }]);
  await alter(lake, ([id, , ...positions]) => [{ ...id!, type: 'long' }, ...positions]);
  await write([{ id: 2, note: 'new' }]);
  await write([{ id: 2 ** 40 }]);
  const { fields } = currentSchema((await lake.table()).metadata);
  t.ok(fields.find(({ name }) => name === 'note')!.id > 5, 'the old values do not come back');
  t.strictSame(await lake.query('id'), [['1'], ['2'], [String(2 ** 40)]]);
});

t.test("a source promotes a partition's column, also beside a field with no type", async (t) => {
  const lake = new Lake(t);
  await lake.create(schemaOf({ n: 'int' }), [[1, 'truncate[10]']]);
  const row = { type: 'record', name: 'Row', fields: [{ name: 'n', type: 'long' }] };
  const { write } = await lake.daemon({
    decode: 'avro',
    avro: { schema: 'row.avsc' },
    files: { 'row.avsc': JSON.stringify(row) },
    transforms: [{ set: { tag: 7 } }],
  });
  // 2^34, as Avro has it.
  await write([Buffer.of(0x80, 0x80, 0x80, 0x80, 0x80, 1)]);
  t.strictSame(await lake.query('n::DOUBLE, tag::INT'), [[2 ** 34, 7]]);
  const [value] = (await lake.files())[0]!.partition;
  t.equal(Buffer.from(value!, 'base64').readBigInt64LE(), 17_179_869_180n);
});

t.test('no field takes the name of a position or a partition field', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon({ sink: { table: { partitionBy: 'bucket(2, id)' } } });
  await write([{ id: 1 }]);
  await write([{ id: 1, _offset: 7 }, { id: 1, _topic: null, fresh: 1 }, { id_bucket: 5 }]);
  t.strictSame(await lake.query('_offset::INT, _extra'), [
    [0, null],
    [3, '{"id_bucket":5}'],
  ]);
  t.match(lake.deadLetters(), [
    { offset: 1, code: 'record.repeated-field' },
    { offset: 2, code: 'record.repeated-field' },
  ]);
});

t.test('a table that cannot be written rightly is refused at start', async (t) => {
  const refusal = async (columns: object, transform?: string, sink = {}) => {
    const lake = new Lake(t);
    await lake.create(schemaOf(columns as never), transform ? [[1, transform]] : []);
    return lake.daemon({ sink }).catch((error: Failure) => `${error.code} ${error.message}`);
  };
  t.match(await refusal({ id: 'long' }, 'zorder'), /^table.unsupported .*by zorder/);
  t.match(await refusal({ id: 'fixed[3]' }, 'identity'), /^table.unsupported .*type fixed/);
  t.match(await refusal({ id: 'variant' }), /^table.unsupported .*type variant/);
  t.match(await refusal({ id: 'long', ID: 'long' }), /^table.unsupported .*but for case/);
  t.match(await refusal({ _offset: 'double' }), /^table.mismatch .*_offset is double/);
  const declared = { schema: { id: 'string' } };
  t.match(
    await refusal({ id: 'long' }, undefined, declared),
    /id is long, and cannot become string/,
  );
  t.match(await refusal({ ID: 'string' }, undefined, declared), /the name ID is taken/);
});
