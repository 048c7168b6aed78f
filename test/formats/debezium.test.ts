import { readFileSync } from 'node:fs';
import t from 'tap';
import { dateText } from '../../src/formats/columns/times.js';
import { parseEnvelope } from '../../src/formats/envelope/parse.js';
import { queryParquet, TABLE } from '../support/parquet.js';
import { processRecords, type Settings } from '../support/process.js';
import { FakeRegistry } from '../support/schema-registry.js';
import { changesOf, fuzz, parquetColumns } from './changes.js';

interface Sent {
  key: string | null;
  value: string | null;
  headers: [string, string][];
  avroKey: string | null;
  avroValue: string | null;
}

const [{ keySchema, valueSchema, avroSchemas }, ...lines] = readFileSync(
  new URL('debezium-sample.jsonl', import.meta.url),
  'utf8',
)
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
/** A snapshot, an update that left two large values alone, a changed key, and a truncate. */
const BARE = lines as Sent[];
const wrap = (schema: object, payload: string | null) =>
  payload && `{"schema":${JSON.stringify(schema)},"payload":${payload}}`;
const WRAPPED = BARE.map(({ key, value, headers }) => ({
  key: wrap(keySchema, key),
  value: wrap(valueSchema, value),
  headers,
}));
const bytesOf = (text: string | null) => (text === null ? null : Buffer.from(text, 'base64'));
const AVRO = BARE.map(({ avroKey, avroValue, headers }) => ({
  key: bytesOf(avroKey),
  value: bytesOf(avroValue),
  headers,
}));

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());
for (const [id, schema] of Object.entries(avroSchemas)) registry.register(schema, {}, Number(id));

const decode = 'debezium';
const withAvro = { decode, avro: { registry: registry.url } } as const;
const run = (records: Parameters<typeof processRecords>[1], more: Settings = {}) =>
  processRecords({ ...withAvro, sink: { format: 'opencdc' }, ...more }, records);
const event = (after: object | null, more = {}) =>
  JSON.stringify({ op: 'c', source: { db: 'shop', table: 'orders' }, after, ...more });
const afterOf = (line = '') => /"after":(.*)\}\}$/.exec(line)?.[1];

const KEY = '{"id":9007199254740993,"day":"2024-05-01"}';
const ROW =
  `${KEY.slice(0, -1)},"price":19.90,"ratio":-0.000123,` +
  '"wide":1234567890123456789012345678901234567890.12,"paid":"2024-05-01T02:00:00.123456Z",' +
  '"placed":"1969-12-31T23:59:59.999999","due":"2024-05-01T10:00:00.500","opens":"24:00:00.000000",' +
  '"rate":1.1,"fees":[1.5,null,-2.0],"photo":"AP8=","note":"鹭"}';

t.test("Debezium's own JSON and Avro give the same records, with exact values", async (t) => {
  const { lines, counts } = await run(WRAPPED);
  t.equal(afterOf(lines[0]), ROW);
  t.match(lines[0], `"key":${KEY}`);
  t.has(JSON.parse(lines[0]!).metadata, {
    'opencdc.collection': 'orders',
    'opencdc.createdAt': '1798949037966000000',
    'debezium.txId': '726',
  });
  t.has(counts, { written: 5, tombstones: 1, deadLetters: 0 });
  // The Avro converter has put a field's default in place of its null.
  const ofAvro = (await run(AVRO)).lines.map((one) =>
    one.replace('"debezium.snapshot":"false",', ''),
  );
  t.same(ofAvro, lines);
  const spaced = WRAPPED[0]!.value!.replace(/^\{("schema".*),("payload".*)\}$/, '{ $2, $1 }');
  t.same((await run([{ ...WRAPPED[0], value: spaced }])).lines, lines.slice(0, 1));
});

t.test('columns get the types of the source, even of values that are null', async (t) => {
  const types = {
    ...{ id: 'long', day: 'date', price: 'decimal(10,2)', ratio: 'json', wide: 'json' },
    ...{ paid: 'timestamp', placed: 'local-timestamp', due: 'local-timestamp', opens: 'string' },
    ...{ rate: 'float', fees: 'list', photo: 'binary', note: 'string' },
  };
  t.same(await parquetColumns(withAvro, AVRO), types);
  t.same(await parquetColumns({ decode }, WRAPPED.slice(1, 2)), types);
  const files = { 'same.ts': 'export default (r) => ({ ...r, value: { ...r.value } })' };
  t.same(
    await parquetColumns({ decode, files, transforms: [{ module: 'same.ts' }] }, WRAPPED),
    types,
  );
});

t.test('a table is told of keys, order and values that were left out', async (t) => {
  const changes = await changesOf({ decode }, WRAPPED);
  const table = 'postgres.orders';
  t.match(changes, [
    { operation: 'snapshot', table, key: 'id,day', isRough: true, position: 22228432, row: ROW },
    { operation: 'update', isRough: false, isPartial: true, row: /"price":-0.05,.*"fees":null\}$/ },
    { operation: 'delete', isPartial: false, row: '{"id":2,"day":"2024-05-02"' },
    { operation: 'create', isPartial: true, oldKey: '{"id":2,"day":"2024-05-02"}' },
    { operation: 'truncate', table, position: 22496672 },
  ]);
  const stored = await changesOf({ decode: 'opencdc' }, (await run(WRAPPED)).lines);
  t.same(stored, changes.with(3, { ...changes[3], oldKey: '' }), 'also from stored records');
  const transforms = [{ keep: ['payload.after'] }];
  t.same((await changesOf({ decode, transforms }, WRAPPED))[1], changes[1], 'whatever steps drop');

  const source = { db: 'shop', table: 'orders', file: 'mysql-bin.000003', pos: 154 };
  t.match(await changesOf({ decode }, [event({ id: 1 }, { source })]), [
    { table: 'shop.orders', position: 3 * 2 ** 32 + 154, key: /^$/ },
  ]);
});

t.test('a placeholder is taken out in each of its forms, before any step', async (t) => {
  const text = '__debezium_unavailable_value';
  const forms = {
    texts: [text],
    numbers: [...Buffer.from(text)],
    uuids: ['b68a35a7-17ad-35b3-af2a-ae46edb4545a'],
    bytes: [btoa(text)],
    map: { [text]: text },
    hstore: JSON.stringify({ [text]: text }),
    text,
  };
  const kept = { longer: `${text}!`, two: [text, text] };
  const transforms = [{ hash: ['payload.after.text'] }];
  const { lines } = await run([event({ ...forms, ...kept }, { op: 'u' })], { transforms });
  t.equal(afterOf(lines[0]), JSON.stringify(kept));
  const own = await run([event({ a: 'n/a', b: text })], { debezium: { placeholder: 'n/a' } });
  t.equal(afterOf(own.lines[0]), `{"b":"${text}"}`);
});

t.test('steps that would make a delete miss its row are refused', async (t) => {
  const records = [{ key: '{"id":1}', value: event({ id: 1 }) }];
  const hashing = (...hash: string[]) => changesOf({ decode, transforms: [{ hash }] }, records);
  t.match(await hashing('payload.after.id'), [/differ in id.*value\.key\.id/]);
  t.match(await hashing('payload.after.id', 'value.key.id'), [{ row: /"id":"\w{64}"/ }]);
  const odd = [{ key: 'Struct{id=1}', value: event({ id: 1 }) }];
  t.match(await changesOf({ decode }, odd), [/key has no fields.*sink\.table\.key/]);
  t.match((await run(odd)).lines, [`"key":"${btoa('Struct{id=1}')}"`]);
});

t.test('a dead letter holds no other form of a hidden key', async (t) => {
  const transforms = [
    { mask: ['value.key.day', 'payload.after.day'] },
    { cast: { operation: 'integer' as const } },
  ];
  const { deadLetters } = await run([AVRO[4]!], { transforms });
  t.match(deadLetters, [{ holds: 'masked', key: null, headers: { length: 0 } }]);
  t.notMatch(String(deadLetters[0]!.value), /2024-05-02|19845/);
});

t.test('the other logical types', async (t) => {
  const cases: [name: string, given: unknown, read: string][] = [
    ['org.apache.kafka.connect.data.Timestamp', 1714557600500, '"2024-05-01T10:00:00.500"'],
    ['io.debezium.time.NanoTimestamp', 1.7145576e18, '"2024-05-01T10:00:00.000000000"'],
    ['io.debezium.time.MicroTime', -3020399e6, '"-838:59:59.000000"'],
    ['io.debezium.time.Time', 1500, '"00:00:01.500"'],
    ['io.debezium.time.IsoTimestamp', '2024-05-01T10:00:00Z', '"2024-05-01T10:00:00"'],
    ['io.debezium.time.Date', -2147472691, '"-infinity"'],
    ['io.debezium.time.MicroTimestamp', 9223372036825200000, '"infinity"'],
    ['io.debezium.time.Timestamp', 3e14, '"300000000000000e-3 seconds from 1970"'],
    ['io.debezium.data.VariableScaleDecimal', { scale: -2, value: 'ew==' }, '12300'],
  ];
  const values = cases.map(([name, a]) => {
    const after = { field: 'after', type: 'struct', fields: [{ field: 'a', type: 'any', name }] };
    return wrap({ type: 'struct', fields: [after] }, event({ a }));
  });
  t.same(
    (await run(values)).lines.map(afterOf),
    cases.map(([, , read]) => `{"a":${read}}`),
  );
  const days = Array.from({ length: 9000 }, (_, i) => (i < 1500 ? i - 750 : i * 406 - 1_328_162));
  const wrong = days.filter((day) => dateText(day) !== new Date(day * 864e5).toJSON().slice(0, 10));
  t.same(wrong, []);
});

t.test('with no schema, declared types decide and nothing is guessed', async (t) => {
  t.match((await run(BARE)).lines[0], '"day":19844,"price":"B8Y="');
  const declared = (after: Record<string, string>): Settings => ({
    sink: { format: 'parquet', schema: { payload: { after } }, undeclared: 'infer' },
  });
  const types = { price: 'decimal(10,2)', day: 'date', placed: 'local-timestamp(us)' };
  const { files } = await run(BARE.slice(0, 1), declared({ ...types, ratio: 'decimal(9,6)' }));
  const columns = [...Object.keys(types), 'ratio'].map((name) => `payload.after.${name}::text`);
  const read = await queryParquet([files[0]!.bytes], `SELECT ${columns.join()} FROM ${TABLE}`);
  t.same(read.getRowsJson(), [['19.90', '2024-05-01', '1969-12-31 23:59:59.999999', '-0.000123']]);

  const values = [event({ price: '1234' }), event({ at: 1 }), event({ price: '12.34' })];
  const settings = declared({ ...types, at: 'timestamp' });
  const doubtful = await run(values, settings);
  t.match(doubtful.deadLetters, [{ reason: /debezium\.decimals/ }, { reason: /with a unit/ }]);
  t.equal(doubtful.counts.written, 1);
  const told = await run(values, { ...settings, debezium: { decimals: 'string' } });
  t.equal(told.counts.written, 2);
});

t.test('what is no change is counted, and what is not Debezium is a dead letter', async (t) => {
  const notices = [
    '{"ts_ms":1798949040270}',
    '{"status":"BEGIN","id":"727:22233472","event_count":null,"data_collections":null}',
    '{"source":{},"databaseName":"shop","ddl":"DROP TABLE a","tableChanges":[]}',
    '{"op":"m","source":{},"message":{"prefix":"a","content":""}}',
    '{"schema":null,"payload":null}',
  ];
  t.has((await run(notices)).counts, { dropped: 5, deadLetters: 0 });
  const wrong = ['{"id":1,"ts_ms":1}', event(null), event({}, { op: 'x' }), AVRO[0]!];
  t.match((await run(wrong, { avro: undefined })).deadLetters, [
    { reason: /unwrapped/ },
    { reason: /`after` of a Debezium create/ },
    { reason: /no op "x"/ },
    { reason: /avro\.registry/ },
  ]);
});

t.test('every format stores the OpenCDC record', async (t) => {
  const { lines } = await run(WRAPPED);
  t.same((await run(WRAPPED, { sink: { format: 'lines' } })).lines, lines);
  t.same((await run(WRAPPED, { sink: { format: 'jsonl' } })).lines, lines);
  const archived = (await run(WRAPPED, { sink: { format: 'envelope' } })).lines;
  t.same(
    archived.map((line) => String(parseEnvelope(line).value)),
    lines,
  );
  t.equal((await run(WRAPPED, { sink: { format: 'csv' } })).counts.written, 5);
  const sink = { format: 'opencdc', opencdc: { forConduit: true } } as const;
  t.match((await run(WRAPPED, { sink })).deadLetters, [{ reason: /no operation truncate/ }]);
});

t.test("a change of Conduit's PostgreSQL source tells a table the same", async (t) => {
  const update = {
    position: btoa('{"type":2,"last_lsn":"1/152A080"}'),
    operation: 'update',
    metadata: { 'opencdc.collection': 'employees' },
    key: { id: 2 },
    payload: { before: { id: 1, name: null }, after: { id: 2, name: 'egret' } },
  };
  const deleted = { ...update, operation: 'delete', payload: { before: null, after: null } };
  const values = [update, deleted].map((record) => JSON.stringify(record));
  t.match(await changesOf({ decode: 'opencdc' }, values), [
    { table: 'default.employees', position: 0x1_0152a080, key: 'id', oldKey: '{"id":1}' },
    { operation: 'delete', row: '{"id":2}', oldKey: /^$/ },
  ]);
});

t.test('damaged messages are dead letters or valid records', (t) => {
  const messages = [...BARE, ...WRAPPED.slice(0, 2), ...AVRO].flatMap(({ key, value }) =>
    value ? [{ key, value }] : [],
  );
  return fuzz(t, withAvro, messages);
});
