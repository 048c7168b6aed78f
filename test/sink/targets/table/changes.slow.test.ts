import t from 'tap';
import { FolderCatalog } from '../../../../src/sink/targets/table/catalog/folder.js';
import { Random } from '../../../chaos/random.js';
import { ChangingTable, lineOf, Message, withoutBig } from '../../../support/changing-table.js';
import { pathsUnder } from '../../../support/daemon.js';
import { schemaOf } from '../../../support/table-files.js';
import { Lake } from './lake.js';

const NAME = 'shop.orders';

const row = (id: number, v: number, big: unknown = 'b', p = 'x') => ({ id, p, v, big });
const put = (lsn: number, id: number, big?: unknown) => new Message('u', lsn, row(id, lsn, big));
const edit = (lsn: number, id: number, p = 'x', oldId?: number) =>
  new Message(oldId ? 'c' : 'u', lsn, withoutBig(row(id, lsn, '', p)), oldId);
const remove = (lsn: number, id: number) => new Message('d', lsn, { id });
const truncate = (lsn: number) => new Message('t', lsn);

async function open(lake: Lake, table: object = {}) {
  const { write } = await lake.daemon({ decode: 'debezium', sink: { table } });
  /** Returns the table's rows afterwards. */
  return async (messages: Message[], partition = 0) => {
    await write(messages, partition);
    return (await lake.rows(NAME)).map(lineOf).sort();
  };
}

const codesOf = ({ troubles }: Lake) => troubles.splice(0).map(({ code }) => code);

t.test('positions decide, in a commit and across commits and partitions', async (t) => {
  const lake = new Lake(t);
  const write = await open(lake);
  const first = [put(10, 1), put(11, 2), put(30, 1), remove(31, 2), put(12, 1), put(13, 2)];
  t.strictSame(await write(first), ['1 x 30 b']);
  t.strictSame(await write([put(20, 1), remove(21, 1), put(22, 3)], 1), ['1 x 30 b', '3 x 22 b']);
  t.strictSame(codesOf(lake), ['table.late-change']);
  t.strictSame(await write([remove(40, 3), remove(41, 9)]), ['1 x 30 b']);
  t.strictSame(await lake.columns(NAME), [
    ...['id: long', 'p: string', 'v: long', 'big: string'],
    ...['_topic: string', '_topic_partition: int', '_offset: long', '_source_position: long'],
  ]);
  const named = new Set((await lake.files(NAME)).map(({ path }) => path.split('/').at(-1)));
  const others = pathsUnder(lake.directory).filter(
    (path) => path.includes('/part-') && !named.has(path.split('/').at(-1)),
  );
  t.strictSame(others, [], 'the files of deletes are gone');
});

t.test('a snapshot mends a table whose source has started its positions over', async (t) => {
  const lake = new Lake(t);
  const write = await open(lake);
  await write([put(900, 1), put(901, 2)]);
  const snapshot = [1, 2].map((id) => new Message('r', 7, row(id, 7)));
  t.strictSame(await write([put(902, 1), ...snapshot, put(5, 1)]), ['1 x 5 b', '2 x 7 b']);
  t.strictSame(await write([remove(6, 2)]), ['1 x 5 b']);
});

t.test('a truncate removes what came before it, in any partition and at any time', async (t) => {
  const lake = new Lake(t);
  const write = await open(lake);
  await write([put(10, 1), put(11, 2), put(12, 2)]);
  await write([put(13, 3), put(30, 5)], 1);
  t.strictSame(await write([put(14, 4), truncate(20), put(21, 2)]), ['2 x 21 b', '5 x 30 b']);
  t.strictSame(await write([put(15, 7)], 2), ['2 x 21 b', '5 x 30 b'], 'a lagging partition');
  t.strictSame(await write([truncate(20)]), ['2 x 21 b', '5 x 30 b'], 'a repeat');
  t.strictSame(await write([truncate(40)]), []);
  t.strictSame(await lake.files(NAME), [], 'whole files go, with their deletes');
});

t.test('a truncate before any row is a dead letter, and one with rows is not', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon({ decode: 'debezium' });
  await write([truncate(1)]);
  await write([truncate(2), put(3, 1)]);
  t.strictSame((await lake.rows(NAME)).map(lineOf), ['1 x 3 b']);
  t.strictSame(
    lake.deadLetters().map(({ offset }) => offset),
    [0],
  );
});

t.test('an unchanged value comes from the row that is replaced', async (t) => {
  const lake = new Lake(t);
  const write = await open(lake, { partitionBy: ['p'] });
  await write([put(10, 1, 'one'), put(11, 2, 'two'), put(12, 3, null), put(13, 4, 'four')]);
  const changes = [edit(20, 1, 'y'), put(21, 2, 'new'), edit(22, 2), edit(23, 2, 'y'), edit(24, 3)];
  const rows = ['1 y 20 one', '2 y 23 new', '3 x 24 null'];
  t.strictSame(await write(changes), [...rows, '4 x 13 four']);

  const moves = [remove(30, 4), edit(30, 5, 'x', 4), remove(31, 5), edit(31, 6, 'y', 5)];
  t.strictSame(await write(moves), [...rows, '6 y 31 four'], 'through changed keys');
  t.strictSame(codesOf(lake), []);
  t.strictSame(await write([...changes, ...moves]), [...rows, '6 y 31 four'], 'and their repeats');

  codesOf(lake);
  const unknown = await write([remove(40, 6), edit(41, 6), edit(42, 7, 'x', 1)], 1);
  t.strictSame(unknown.slice(-2), ['6 x 41 null', '7 x 42 null'], 'never from a doubtful row');
  t.strictSame(codesOf(lake), ['table.value-unknown']);
});

t.test('an update may leave out a value that has no column yet', async (t) => {
  const write = await open(new Lake(t));
  t.strictSame(await write([put(10, 1, null), edit(11, 1)]), ['1 x 11 null']);
});

t.test("a daemon that folds another's entry knows the columns that came with it", async (t) => {
  const lake = new Lake(t);
  const [first, second] = [await open(lake), await open(lake)];
  await first([put(10, 1, null)]);
  const { commit } = FolderCatalog.prototype;
  let isDown = true;
  t.teardown(() => void Object.assign(FolderCatalog.prototype, { commit }));
  // As a REST catalog does, it looks only at the requirements.
  FolderCatalog.prototype.commit = async function (name, _, change) {
    if (isDown && change.updates[0]!.action === 'add-snapshot') throw new Error('down');
    return commit.call(this, name, (await this.load(name))!, change);
  };
  await t.rejects(second([put(11, 1, 'new'), edit(12, 1)]));
  isDown = false;
  t.strictSame(await first([]), ['1 x 12 new']);
});

t.test("another engine's table may require what deletes and updates leave out", async (t) => {
  const lake = new Lake(t);
  const columns = { 'id!': 'long', 'v!': 'long', 'big!': 'string', more: { list: [['long']] } };
  await lake.create({ ...schemaOf(columns), 'identifier-field-ids': [1] }, [], NAME);
  const write = await open(lake);
  const more = { list: [[1, null], [], null, [2]] };
  await write([new Message('c', 10, { ...row(1, 10), more }), put(11, 2), put(12, 3)]);
  const changes = [remove(20, 2), edit(21, 1), put(22, 3, null), edit(23, 4), put(24, 5)];
  t.strictSame(await write(changes), ['1 x 21 b', '3 x 12 b', '5 x 24 b']);
  t.match(lake.deadLetters(), [{ offset: 5 }]);
  const kept = (await lake.rows(NAME)).find(({ id }) => id === 1n)!;
  t.same(kept.more, { list: [[1n, null], [], null, [2n]] });
});

t.test('under random changes, repeats and lag, a table ends equal to its source', async (t) => {
  const lake = new Lake(t);
  const dice = new Random(3);
  const source = new ChangingTable(dice, 2, 40);
  const write = await open(lake, { partitionBy: ['p'] });
  for (let round = 0; round < 12; round++) {
    for (let count = dice.between(1, 60); count > 0; count--) source.change();
    if (dice.next() < 0.4) source.repeat(dice.between(1, 80));
    let lines: string[] = [];
    for (let turn; (turn = source.topic.filter(({ length }) => length > 0)).length > 0;) {
      const messages = dice.pick(turn);
      lines = await write(messages.splice(0, dice.between(1, 60)), source.topic.indexOf(messages));
    }
    t.strictSame(lines, source.lines);
  }
  t.strictSame(lake.deadLetters(), []);
});

t.test("a computed column follows the source's types, and deletes still apply", async (t) => {
  const lake = new Lake(t);
  const set = {
    'payload.after.total': { expr: 'payload.after.price * payload.after.id' },
    'payload.after.day': { expr: "to_date('2024-05-01')" },
  };
  const { write } = await lake.daemon({ decode: 'debezium', transforms: [{ set }] });
  const name = 'org.apache.kafka.connect.data.Decimal';
  const price = { field: 'price', type: 'bytes', name, parameters: { scale: '2' } };
  const image = { type: 'struct', optional: true, fields: [{ field: 'id', type: 'int32' }, price] };
  const schema = {
    type: 'struct',
    fields: ['before', 'after'].map((field) => ({ field, ...image })),
  };
  const typed = (message: Message) =>
    Object.assign(message, {
      value: JSON.stringify({ schema, payload: JSON.parse(message.value) }),
    });
  const made = [10, 11].map((id) => new Message('c', id, { id, price: 'CZE=' }));
  await write([...made, remove(12, 11)].map(typed));
  t.strictSame(lake.deadLetters(), []);
  t.strictSame((await lake.columns(NAME)).slice(2, 4), ['total: decimal(38,2)', 'day: date']);
  t.strictSame(
    (await lake.rows(NAME)).map(({ total }) => Number(total)),
    [244.9],
  );
});

t.test('a truncate spares the rows of other source tables that share the name', async (t) => {
  const write = await open(new Lake(t), { name: NAME });
  const of = (table: string, message: Message) =>
    Object.assign(message, { value: message.value.replace('"orders"', `"${table}"`) });
  await write([of('a', put(10, 1)), of('b', put(11, 2)), of('c', put(12, 3))]);
  const truncates = [of('a', edit(13, 1)), of('a', truncate(20)), of('b', truncate(21))];
  t.strictSame(await write(truncates), ['3 x 12 b']);
  const lagging = [of('a', put(14, 4)), of('b', put(15, 5)), of('c', put(16, 6))];
  t.strictSame(await write(lagging, 1), ['3 x 12 b', '6 x 16 b']);
});

const canal = (type: string, ts: number, data: object, old?: object, mysqlType = {}) => ({
  ...{ type, ts, database: 'shop', table: 'orders', pkNames: ['id'], data: [data] },
  ...{ old: old && [old], mysqlType: { id: 'int', ...mysqlType } },
});

const KEY_CHANGES = {
  canal: (at: number, id: number, oldId?: number) =>
    canal('UPDATE', at, { id: `${id}` }, oldId ? { id: `${oldId}` } : {}),
  opencdc: (at: number, id: number, oldId = id) => ({
    position: btoa(`{"type":2,"last_lsn":"0/${at}"}`),
    operation: 'update',
    metadata: { 'opencdc.collection': 'orders', 'source.namespace': 'shop' },
    key: { id },
    payload: { before: { id: oldId }, after: { id } },
  }),
};

for (const [decode, change] of Object.entries(KEY_CHANGES)) {
  t.test(`${decode}: a partition that lags does not bring back a changed key`, async (t) => {
    const lake = new Lake(t);
    const write = async (partition: number, ...records: object[]) => {
      await (await lake.daemon({ decode })).write(records, partition);
      return (await lake.rows(NAME)).map(({ id }) => Number(id)).sort((a, b) => a - b);
    };
    await write(0, change(20, 2, 1));
    await write(0, change(21, 4, 3));
    t.strictSame(await write(1, change(10, 1), change(11, 3), change(12, 5)), [2, 4, 5]);
    t.strictSame(await write(1, change(30, 1)), [1, 2, 4, 5], 'a later row may have it');

    const many = Array.from({ length: 1000 }, (_, n) => change(1000 + n, 2000 + n, 100 + n));
    await write(0, ...many);
    const { properties } = (await lake.table(NAME)).metadata;
    t.ok(properties['penstock.moved']!.length <= 16_384);
    t.notOk((await write(1, change(40, 1099))).includes(1099), 'the latest are kept');
  });
}

t.test('a snapshot with no positions does not bring back a changed key', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon({ decode: 'opencdc' });
  const snapshot = (id: number) => ({
    ...KEY_CHANGES.opencdc(0, id),
    ...{ position: btoa('{"type":1}'), operation: 'snapshot', payload: { after: { id } } },
  });
  const ids = async () => String((await lake.rows(NAME)).map(({ id }) => id).sort());
  await write([KEY_CHANGES.opencdc(20, 2, 1)], 0);
  await write([snapshot(1), snapshot(3)], 1);
  t.equal(await ids(), '2,3');
  await write([snapshot(1)], 0);
  t.equal(await ids(), '1,2,3', 'unless it follows the change in one partition');
});

t.test('a table that is made for a delete is partitioned like any other', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon({
    decode: 'canal',
    sink: { table: { partitionBy: ['day(at)'] } },
  });
  await write([canal('DELETE', 1, { id: '1', at: null }, undefined, { at: 'datetime' })]);
  const [spec] = (await lake.table(NAME)).metadata['partition-specs'];
  t.match(spec!.fields, [{ name: 'at_day' }]);
});

t.test('whole numbers that the source makes decimals stay exact', async (t) => {
  const changes = [
    canal('INSERT', 1, { id: '1', price: '3' }, undefined, { price: 'int' }),
    canal('INSERT', 2, { id: '2', price: '19.90' }, undefined, { price: 'decimal(10,2)' }),
  ];
  for (const commits of [[changes], changes.map((one) => [one])]) {
    const lake = new Lake(t);
    const { write } = await lake.daemon({ decode: 'canal' });
    for (const records of commits) await write(records);
    t.match((await lake.columns(NAME))[1], /^price: decimal\(\d+,2\)/);
    t.strictSame(await lake.query('price::text', NAME), [['3.00'], ['19.90']]);
  }
});

t.test('the warning for an unknown value says which it is', async (t) => {
  const lake = new Lake(t);
  const write = await open(lake);
  await write([put(10, 1), edit(11, 1), edit(12, 2)]);
  t.match(lake.troubles, [{ code: 'table.value-unknown', message: '"big" at offset 2' }]);
});
