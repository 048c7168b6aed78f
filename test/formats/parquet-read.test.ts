import t from 'tap';
import type { PenstockError } from '../../src/base/errors.js';
import type { IcebergStruct, IcebergType } from '../../src/formats/iceberg/metadata.js';
import { Random } from '../chaos/random.js';
import { writeParquet } from '../support/parquet.js';
import { EVERY_TYPE, randomRows } from '../support/random-rows.js';
import { buildFile, linesOf, schemaOf } from '../support/table-files.js';

/** DuckDB's FIELD_IDS for what is inside a type. */
function idsOf(type: IcebergType, id?: number): string {
  if (typeof type === 'string') return String(id);
  const inner =
    type.type === 'struct'
      ? type.fields.map((field) => `"${field.name}": ${idsOf(field.type, field.id)}`)
      : type.type === 'list'
        ? [`element: ${idsOf(type.element, type['element-id'])}`]
        : [`key: ${type['key-id']}`, `value: ${idsOf(type.value, type['value-id'])}`];
  return `{${[...(id ? [`__duckdb_field_id: ${id}`] : []), ...inner].join()}}`;
}

const foreign = (query: string, schema: IcebergStruct, options = 'COMPRESSION snappy') =>
  writeParquet([], query, `FIELD_IDS ${idsOf(schema)}, ${options}`);

const rows = randomRows(new Random(1), EVERY_TYPE, 1300);
const { bytes: own } = buildFile(EVERY_TYPE, rows.slice(0, 1200), rows.slice(1200));

t.test('its own files come back with every digit and byte', async (t) => {
  t.strictSame(linesOf(own, EVERY_TYPE), rows);
  const fixed = schemaOf({ key: 'fixed[3]', byInt: ['int', 'string'] });
  const few = randomRows(new Random(2), fixed, 50);
  t.strictSame(linesOf(buildFile(fixed, few).bytes, fixed), few);
});

t.test("so do DuckDB's copies of them", async (t) => {
  for (const options of [
    'COMPRESSION snappy',
    'COMPRESSION gzip',
    'COMPRESSION zstd, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0',
    'COMPRESSION brotli, PARQUET_VERSION v2',
    'COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 100000',
  ]) {
    const ids = `FIELD_IDS ${idsOf(EVERY_TYPE)}, ${options}`;
    const copy = await writeParquet(own, 'FROM read_parquet($file)', ids);
    t.strictSame(linesOf(copy, EVERY_TYPE), rows, options);
  }
});

t.test('columns are found by id, whatever has happened to the schema', async (t) => {
  const before = schemaOf({ a: 'int', gone: 'string', s: { x: 'float' }, l: [{ y: 'int' }] });
  const { bytes } = buildFile(before, [
    { a: -1, gone: 'x', s: { x: 0.5 }, l: [{ y: 1 }, null, {}] },
    { s: {}, l: [] },
    {},
  ]);
  const field = (id: number, name: string, type: IcebergType) => ({
    id,
    name,
    type,
    required: false,
  });
  const struct = (...fields: ReturnType<typeof field>[]) => ({ type: 'struct' as const, fields });
  const element = struct(field(9, 'y', 'string'));
  const after = struct(
    field(3, 't', struct(field(8, 'x', 'int'), field(4, 'z', 'double'))),
    field(5, 'l', { type: 'list', 'element-id': 6, 'element-required': false, element }),
    field(10, 'gone', 'string'),
    field(1, 'b', 'long'),
  );
  t.strictSame(linesOf(bytes, after), [
    '{"t":{"x":null,"z":0.5},"l":[{"y":null},null,{"y":null}],"gone":null,"b":-1}',
    '{"t":{"x":null,"z":null},"l":[],"gone":null,"b":null}',
    '{"t":null,"l":null,"gone":null,"b":null}',
  ]);
});

t.test('a cast keeps the value, or fails', async (t) => {
  const cast = async (value: string, to: string) => {
    const schema = schemaOf({ v: to });
    try {
      return linesOf(await foreign(`SELECT ${value} AS v`, schema), schema)[0]!.slice(5, -1);
    } catch (error) {
      return (error as PenstockError).code;
    }
  };
  for (const [value, to, expected] of [
    ['(-9007199254740992)::BIGINT', 'double', '-9007199254740992'],
    ['9007199254740993::BIGINT', 'double', 'table.lossy-cast'],
    ['(-9223372036854775807)::BIGINT', 'decimal(38,19)', `-9223372036854775807.${'0'.repeat(19)}`],
    ['999::INT', 'decimal(5,2)', '999.00'],
    ['1000::INT', 'decimal(5,2)', 'table.lossy-cast'],
    ['(-1.25)::DECIMAL(9,2)', 'decimal(20,2)', '-1.25'],
    ['(-1.25)::DECIMAL(38,2)', 'decimal(38,4)', '-1.2500'],
    ['1e35::DECIMAL(38,2)', 'decimal(38,4)', 'table.lossy-cast'],
    ['4294967295::UINTEGER', 'long', '4294967295'],
    ['18446744073709551615::UBIGINT', 'long', 'table.lossy-cast'],
    [`'1969-12-31 23:59:59.999'::TIMESTAMP_MS`, 'timestamp', '"1969-12-31T23:59:59.999000"'],
    [`'2027-01-01 00:00:00.000000001'::TIMESTAMP_NS`, 'timestamp', 'table.lossy-cast'],
    [`'x'`, 'long', 'table.unreadable'],
    ['NULL', 'string', 'null'],
    ['NULL::BIGINT', 'long!', 'table.unreadable'],
  ] as const) {
    t.equal(await cast(value, to), expected, `${value} as ${to}`);
  }
});

t.test('a file with no ids needs a name mapping', async (t) => {
  const schema = schemaOf({ a: 'long', s: [{ b: 'string' }] });
  const bytes = await writeParquet([], `SELECT [{old: 'x'}] AS s, 1 AS a, 2 AS other`);
  t.throws(() => linesOf(bytes, schema), { code: 'table.unreadable', message: /no field ids/ });
  const inner = [{ names: ['element'], fields: [{ 'field-id': 4, names: ['b', 'old'] }] }];
  const nameMapping = JSON.stringify([
    { 'field-id': 1, names: ['a'] },
    { 'field-id': 2, names: ['s'], fields: inner },
  ]);
  t.strictSame(linesOf(bytes, schema, { nameMapping }), ['{"a":1,"s":[{"b":"x"}]}']);
});

t.test('another codec is named', async (t) => {
  const schema = schemaOf({ v: 'int' });
  const bytes = await foreign('SELECT 1 AS v', schema, 'COMPRESSION lz4');
  t.throws(() => linesOf(bytes, schema), { code: 'table.unreadable', message: /LZ4/ });
});

t.test('damage gives one of our errors, or rows, and never a hang', async (t) => {
  const random = new Random(3);
  const options = `FIELD_IDS ${idsOf(EVERY_TYPE)}, COMPRESSION uncompressed, PARQUET_VERSION v2`;
  const whole = await writeParquet(own, 'FROM read_parquet($file) LIMIT 20', options);
  const codes = new Set<unknown>();
  for (let round = 0; round < 150; round++) {
    const bytes = Buffer.from(whole.subarray(0, round % 50 ? undefined : round));
    bytes[random.between(0, bytes.length)] = random.between(0, 256);
    try {
      linesOf(bytes, EVERY_TYPE);
    } catch (error) {
      codes.add((error as PenstockError).code ?? error);
    }
  }
  t.strictSame(
    [...codes].filter((code) => !/^table\./.test(String(code))),
    ['format.damaged'],
  );
});
