import t from 'tap';
import { processRecords } from '../support/process.js';
import { changesOf, fuzz, parquetColumns } from './changes.js';

const message = (more: object) =>
  JSON.stringify({
    database: 'shop',
    table: 'orders',
    type: 'INSERT',
    isDdl: false,
    es: 1_700_000_000_000,
    ts: 1_700_000_000_123,
    pkNames: ['id'],
    mysqlType: { id: 'int(11)', name: 'varchar(20)' },
    old: null,
    ...more,
  });
const run = (values: (string | null)[], more = {}) =>
  processRecords({ decode: 'canal', sink: { format: 'opencdc' }, ...more }, values);

/** By column: its type, its value as Canal writes it, and as Penstock does. */
const COLUMNS = {
  id: ['bigint(20) unsigned', '18446744073709551615', '18446744073709551615', 'decimal(20,0)'],
  flags: ['bit(64)', '9223372036854775808', '9223372036854775808', 'decimal(20,0)'],
  count: ['int(10) unsigned zerofill', '0000000042', '42', 'long'],
  small: ['TINYINT(1)', '-1', '-1', 'int'],
  price: ['decimal(10,2)', '19.90', '19.90', 'decimal(10,2)'],
  wide: ['decimal(65,30)', '1.5', '1.5', 'json'],
  rate: ['double', '1.0E10', '1.0E10', 'double'],
  zip: ['char(5)', '00123', '"00123"', 'string'],
  day: ['date', '2024-05-01', '"2024-05-01"', 'date'],
  never: ['datetime', '0000-00-00 00:00:00', 'null', 'local-timestamp'],
  at: ['datetime(3)', '2024-05-01 10:00:00.500', '"2024-05-01T10:00:00.500"', 'local-timestamp'],
  span: ['time', '-838:59:59', '"-838:59:59"', 'string'],
  photo: ['mediumblob', '\0ÿ', '"AP8="', 'binary'],
  state: ["enum('new','it''s paid')", '2', '"it\'s paid"', 'string'],
  flags: ["set('a','b','c')", '5', '"a,c"', 'string'],
};
const column = (place: number) =>
  Object.fromEntries(Object.entries(COLUMNS).map(([name, one]) => [name, one[place]!]));
const TYPED = message({
  mysqlType: column(0),
  sqlType: { state: 4, flags: -7 },
  data: [column(1)],
});
const UPDATE = message({
  type: 'UPDATE',
  data: [
    { id: '1', name: 'otter' },
    { id: '3', name: 'heron' },
  ],
  old: [{ name: null }, { id: '2', name: 'heron' }],
});

t.test('mysqlType gives values their form, and columns their type', async (t) => {
  const { lines } = await run([TYPED]);
  const members = Object.entries(column(2)).map(([name, text]) => `"${name}":${text}`);
  t.ok(lines[0]!.endsWith(`"after":{${members.join()}}}}`), lines[0]);
  t.same(await parquetColumns({ decode: 'canal' }, [TYPED]), column(3));
});

t.test('each row is a record with its own old values, and a new key is two', async (t) => {
  const { lines, counts } = await run([UPDATE]);
  const records = lines.map((line) => JSON.parse(line));
  t.strictSame(
    records.map(({ operation, key, payload }) => [operation, key, payload.before, payload.after]),
    [
      ['update', { id: 1 }, { id: 1, name: null }, { id: 1, name: 'otter' }],
      ['delete', { id: 2 }, { id: 2, name: 'heron' }, null],
      ['create', { id: 3 }, null, { id: 3, name: 'heron' }],
    ],
  );
  t.has(records[0].metadata, {
    'opencdc.collection': 'orders',
    'opencdc.createdAt': '1700000000000000000',
    'source.namespace': 'shop',
  });
  t.has(counts, { read: 1, written: 3 });
});

t.test('each row goes to its own table, whatever the rows call their columns', async (t) => {
  const row = { id: '1', table: 'wrong', database: 'wrong' };
  const values = ['orders', 'users', 'orders'].map((table) => message({ table, data: [row, row] }));
  const { folders } = await run(values, {
    sink: { format: 'jsonl', path: '{source:namespace}/{source:table}' },
  });
  t.same(
    Object.entries(folders).map(([name, lines]) => [name, lines.length]),
    [
      ['shop/orders', 4],
      ['shop/users', 2],
    ],
  );
});

t.test('statements are counted, and a truncate is a change', async (t) => {
  const statement = (type: string, isDdl = true) => message({ type, isDdl, data: null });
  const values = [statement('ALTER'), statement('QUERY', false), null, statement('TRUNCATE')];
  const { counts, lines } = await run(values);
  t.has(counts, { dropped: 2, tombstones: 1, written: 1, deadLetters: 0 });
  t.has(JSON.parse(lines[0]!), { operation: 'truncate', key: null });
  const keyless = message({ pkNames: null, data: [{ id: '1' }] });
  t.match(await changesOf({ decode: 'canal' }, [statement('TRUNCATE'), keyless]), [
    { operation: 'truncate', row: '{}', position: 1_700_000_000_123, isRough: true },
    { operation: 'create', row: '{"id":1}', key: '' },
  ]);
});

t.test('a message is stored whole or not at all', async (t) => {
  const cases = {
    'the column "id" is "x", and must be a number': { data: [{ id: '1' }, { id: 'x' }] },
    'a row lacks "id" of `pkNames`': { data: [{ name: 'otter' }] },
    '`old` must have a row for each': { type: 'UPDATE', data: [{ id: '1' }], old: [] },
    'binlog_format=ROW': { type: 'UPDATE', data: null },
    'no change of the type "MERGE"': { type: 'MERGE', data: [{ id: '1' }] },
    'needs a `database` and a `table`': { table: null, data: [] },
  };
  const { deadLetters, counts } = await run(Object.values(cases).map(message));
  t.match(
    deadLetters,
    Object.keys(cases).map((reason) => ({ code: 'record.invalid-change', reason })),
  );
  t.equal(counts.written, 0);
});

t.test('a dead letter hides what the data does, in every row', async (t) => {
  const transforms = [
    { mask: ['payload.after.name', 'payload.before.name'] },
    { cast: { operation: 'integer' } },
  ];
  const { deadLetters } = await run([UPDATE], { transforms });
  t.match(String(deadLetters[0]!.value), /"update"[^]*"delete"[^]*"create"/);
  t.notMatch(String(deadLetters[0]!.value), /otter|heron/);
});

t.test('damaged messages are dead letters or valid records', (t) =>
  fuzz(t, { decode: 'canal' }, [{ value: TYPED }, { value: UPDATE }]),
);
