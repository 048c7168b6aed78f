import { parquetMetadata } from 'hyparquet';
import t from 'tap';
import type { IcebergStruct } from '../../src/formats/iceberg/metadata.js';
import { columnsOf } from '../../src/formats/iceberg/types.js';
import { sourceOfBytes } from '../../src/formats/parquet/read/file.js';
import { Random } from '../chaos/random.js';
import { queryParquet, writeParquet } from '../support/parquet.js';
import { EVERY_TYPE, randomRows } from '../support/random-rows.js';
import {
  buildDeletes,
  buildFile,
  linesOf,
  merge,
  NO_TERMS,
  schemaOf,
} from '../support/table-files.js';

/** The files are named by their places. */
function merged(schema: IcebergStruct, files: Buffer[], deletes: Buffer[] = [], terms = NO_TERMS) {
  const inputOf = (bytes: Buffer, place: number) => ({
    path: String(place),
    size: bytes.length,
    records: Number(parquetMetadata(bytes).num_rows),
  });
  const inputs = { files: files.map(inputOf), deletes: deletes.map(inputOf) };
  const pieces: Buffer[] = [];
  const result = merge(
    { ...terms, ...inputs, columns: JSON.stringify(columnsOf(schema)) },
    sourceOfBytes(Buffer.concat([...deletes, ...files])),
    (some) => pieces.push(Buffer.concat(some)),
  );
  return { ...result, bytes: Buffer.concat(pieces) };
}

/** As DuckDB reads them, in order. */
async function textsOf(files: Buffer | Buffer[]) {
  const read = await queryParquet(files, 'SELECT r::VARCHAR FROM read_parquet($file) r');
  return read.getColumnsJS()[0]!;
}

const bare = (metrics: { columns: object[] }) =>
  metrics.columns.map((one) => ({ ...one, size: 0 }));

const groupsOf = (bytes: Buffer) =>
  parquetMetadata(bytes).row_groups.map((one) => Number(one.num_rows));

t.test(
  'small files of every type become one row group, with the metrics of a fresh file',
  async (t) => {
    const random = new Random(1);
    const parts = Array.from({ length: 20 }, () =>
      randomRows(random, EVERY_TYPE, random.pick([1, 1, 20])),
    );
    const files = parts.map((rows) => buildFile(EVERY_TYPE, rows).bytes);
    const result = merged(EVERY_TYPE, files);
    const { bytes, records } = result;
    t.strictSame(await textsOf(bytes), await textsOf(files));
    t.strictSame(groupsOf(bytes), [records]);
    t.equal(records, parts.flat().length);
    t.strictSame(bare(result), bare(buildFile(EVERY_TYPE, parts.flat()).metrics));
  },
);

t.test('position deletes remove their rows, and only in their file', async (t) => {
  const random = new Random(2);
  const rows = randomRows(random, EVERY_TYPE, 3000);
  const { bytes } = buildFile(
    EVERY_TYPE,
    rows.slice(0, 2400),
    rows.slice(2400, 2500),
    rows.slice(2500),
  );
  const gone = [...rows.keys()].filter((at) => (at >= 2300 && at < 2600) || random.next() < 0.3);
  const deletes = [
    buildDeletes('1', gone.slice(0, 500)),
    buildDeletes('1', [...gone.slice(400), 3000]),
    buildDeletes('other', [0]),
  ].map((one) => one.bytes);
  const first = buildFile(EVERY_TYPE, rows.slice(0, 5)).bytes;
  const kept = rows.filter((_, at) => !gone.includes(at));
  const result = merged(EVERY_TYPE, [first, bytes], deletes);
  t.strictSame(linesOf(result.bytes, EVERY_TYPE), [...rows.slice(0, 5), ...kept]);
  t.equal(merged(EVERY_TYPE, [first], [buildDeletes('0', [0, 1, 2, 3, 4]).bytes]).records, 0);
});

t.test('large row groups are copied, with their statistics', async (t) => {
  const random = new Random(3);
  const schema = schemaOf({ id: 'long', price: 'decimal(38,2)', rate: 'double', blob: 'binary' });
  const blob = () => Buffer.from(Array.from({ length: 4000 }, () => random.between(0, 256)));
  const large = Array.from(
    { length: 300 },
    (_, id) =>
      `{"id":${id},"price":-${'9'.repeat(30)}.01,"rate":${id},"blob":"${blob().toString('base64')}"}`,
  );
  const small = ['{"id":-5,"price":1.00,"rate":0.5,"blob":"AA=="}'];
  const own = buildFile(schema, small, large, small).bytes;

  const renamed = schemaOf({ key: 'long', price: 'decimal(38,2)', rate: 'double', blob: 'binary' });
  const result = merged(renamed, [own, own]);
  t.strictSame(groupsOf(result.bytes), [300, 300, 4]);
  const expected = buildFile(
    renamed,
    [...small, ...large, ...small]
      .flatMap((row) => [row, row])
      .map((row) => row.replace('id', 'key')),
  );
  t.strictSame((await textsOf(result.bytes)).sort(), (await textsOf(expected.bytes)).sort());
  t.strictSame(bare(result), bare(expected.metrics));
  const offsets = parquetMetadata(result.bytes).row_groups.map((one) => Number(one.file_offset));
  t.strictSame(result.splits, offsets);

  const options = 'FIELD_IDS {id: 1, price: 2, rate: 3, blob: 4}, COMPRESSION snappy';
  // Without nulls, DuckDB would make the columns required.
  const query = 'FROM read_parquet($file) UNION ALL SELECT NULL, NULL, NULL, NULL';
  const foreign = await writeParquet(own, query, options);
  const mixed = merged(schema, [foreign, own]);
  t.strictSame(groupsOf(mixed.bytes), [303, 300, 2], "another writer's too");
  t.strictSame((await textsOf(mixed.bytes)).sort(), (await textsOf([foreign, own])).sort());
  t.match(mixed.columns[1], { lower: result.columns[1]!.lower, upper: result.columns[1]!.upper });

  t.strictSame(groupsOf(merged(schema, [own], [buildDeletes('0', [7]).bytes]).bytes), [301]);
  const wider = schemaOf({ id: 'double', price: 'decimal(38,2)', rate: 'double', blob: 'binary' });
  t.strictSame(groupsOf(merged(wider, [own]).bytes), [302]);
});

t.test('a widened column is followed through its successors', async (t) => {
  const version = (id: number, type: string): IcebergStruct => {
    const price = { id, name: 'price', type, required: false };
    const item = { type: 'struct' as const, fields: [price] };
    return { type: 'struct', fields: [{ id: 1, name: 'item', type: item, required: false }] };
  };
  const files = [
    buildFile(version(2, 'long'), [{ item: { price: 10 } }, {}]),
    buildFile(version(3, 'decimal(38,1)'), [{ item: { price: 10.5 } }]),
    buildFile(version(4, 'decimal(38,3)'), [{ item: { price: -0.125 } }]),
  ].map(({ bytes }) => bytes);
  const terms = { ...NO_TERMS, successors: { 2: 3, 3: 4 } };
  t.strictSame(await textsOf(merged(version(4, 'decimal(38,3)'), files, [], terms).bytes), [
    "{'item': {'price': 10.000}}",
    "{'item': NULL}",
    "{'item': {'price': 10.500}}",
    "{'item': {'price': -0.125}}",
  ]);
  t.throws(() => merged(version(4, 'decimal(4,3)'), files, [], terms), {
    code: 'table.lossy-cast',
    message: 'in 0, a value of item.price would change from long to decimal(4,3)',
  });
});

t.test('columns with one value to a file merge with any others', async (t) => {
  const schema = schemaOf({ text: 'string', n: 'long', x: 'double', price: 'decimal(9,2)' });
  const rows = [
    { text: 'a', n: 1, x: 'NaN', price: 1.5 },
    { text: 'bb', n: 1, x: 2, price: -7 },
    { text: 'a', n: 2 },
    {},
  ];
  const random = new Random(2);
  for (let round = 0; round < 20; round++) {
    const parts = Array.from({ length: 4 }, () => {
      const [usual, odd] = [random.pick(rows), random.pick(rows)];
      const length = random.pick([1, 2, 1500]);
      const oddAt = random.pick([-1, -1, 0, length - 1]);
      return Array.from({ length }, (_, at) => (at === oddAt ? odd : usual));
    });
    const files = parts.map((part) => buildFile(schema, part).bytes);
    const result = merged(schema, files);
    t.equal(String(await textsOf(result.bytes)), String(await textsOf(files)));
    t.strictSame(bare(result), bare(buildFile(schema, parts.flat()).metrics));
  }
});

t.test("a partition's value goes only into the structs that are there", async (t) => {
  const version = (...names: string[]): IcebergStruct => {
    const fields = names.map((name, at) => ({ id: 2 + at, name, type: 'int', required: false }));
    const type = { type: 'struct' as const, fields };
    return { type: 'struct', fields: [{ id: 1, name: 'at', type, required: false }] };
  };
  const { bytes } = buildFile(version('n'), [{}, { at: { n: 1 } }, {}, { at: { n: 2 } }]);
  const constants = new Map([[3, Uint8Array.of(7, 0, 0, 0)]]);
  const result = merged(version('n', 'day'), [bytes], [], { ...NO_TERMS, constants });
  const read = await queryParquet(result.bytes, 'SELECT r."at".day FROM read_parquet($file) r');
  t.strictSame(read.getColumnsJS(), [[null, 7, null, 7]]);
});

t.test('row groups end at their size, also where dictionaries hide it', async (t) => {
  const schema = schemaOf({ text: 'string' });
  const { bytes } = buildFile(schema, Array<unknown>(100).fill({ text: 'x'.repeat(100_000) }));
  const groups = groupsOf(merged(schema, [bytes, bytes, bytes]).bytes);
  t.ok(groups.length > 1 && groups.every((rows) => rows < 200), String(groups));
});
