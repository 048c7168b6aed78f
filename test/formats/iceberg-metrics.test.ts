import { parquetMetadata } from 'hyparquet';
import t from 'tap';
import { columnPieces } from '../../src/formats/columns/segments.js';
import { Table } from '../../src/formats/columns/table.js';
import { columnsOf } from '../../src/formats/iceberg/types.js';
import type { FileMetrics } from '../../src/formats/iceberg/data-file.js';
import { queryParquet } from '../support/parquet.js';
import { build, buildFile, schemaOf } from '../support/table-files.js';

/** Each of `groups` is a row group's values of one column. */
function metricsOf(type: string, ...groups: unknown[][]) {
  const rows = groups.map((values) => values.map((v) => ({ v })));
  const { metrics } = buildFile(schemaOf({ v: type }), ...rows);
  return metrics.columns[0]!;
}

function boundsOf(type: string, encoding: BufferEncoding, ...groups: unknown[][]) {
  const { lower, upper } = metricsOf(type, ...groups);
  return [lower, upper].map((one) => one && Buffer.from(one, 'base64').toString(encoding));
}

t.test('bounds are serialized as Iceberg does, over all row groups', async (t) => {
  const cases: [string, unknown[][], string[]][] = [
    ['boolean', [[true], [false]], ['00', '01']],
    ['int', [[-2, null], [null], [258]], ['feffffff', '02010000']],
    ['long', [['9223372036854775807'], [-1]], ['ffffffffffffffff', 'ffffffffffffff7f']],
    ['float', [[0], [1.5]], ['00000080', '0000c03f']],
    ['double', [[-2, 0]], ['00000000000000c0', '0000000000000000']],
    ['date', [['1969-12-31', '1970-01-03']], ['ffffffff', '02000000']],
    ['time', [['00:00:00.000001']], ['0100000000000000', '0100000000000000']],
    ['timestamp', [['1970-01-01T00:00:00.000002']], ['0200000000000000', '0200000000000000']],
    ['decimal(38,2)', [[-1.29], [1.28]], ['ff7f', '0080']],
    ['decimal(9,2)', [[-1.28, 0]], ['80', '00']],
    ['fixed[2]', [['/wA='], ['AQI=']], ['0102', 'ff00']],
  ];
  for (const [type, groups, bounds] of cases) {
    t.strictSame(boundsOf(type, 'hex', ...groups), bounds, type);
  }
});

t.test('long text and bytes are cut, and their upper bounds rounded up', async (t) => {
  const text = (value: string) => boundsOf('string', 'utf8', [value]);
  const a = 'a'.repeat(15);
  t.strictSame(text(`${a}b`), [`${a}b`, `${a}b`]);
  t.strictSame(text('中'.repeat(40)), ['中'.repeat(16), `${'中'.repeat(15)}丮`]);
  t.strictSame(text('😀'.repeat(17)), ['😀'.repeat(16), `${'😀'.repeat(15)}😁`]);
  t.strictSame(text(`${a}\ud7ffz`), [`${a}\ud7ff`, `${a}\ue000`]);
  t.strictSame(text(`${a}\u{10ffff}z`), [`${a}\u{10ffff}`, `${'a'.repeat(14)}b`]);
  t.strictSame(text('\u{10ffff}'.repeat(17)), [undefined, undefined]);
  const bytes = Buffer.alloc(20, 0xff).fill(7, 0, 1).toString('base64');
  t.strictSame(boundsOf('binary', 'hex', [bytes]), [`07${'ff'.repeat(15)}`, '08']);
});

t.test('NaN is counted, and is never a bound', async (t) => {
  const { values, nulls, nans, lower, upper } = metricsOf('double', [1, null], ['NaN', 'NaN']);
  t.strictSame([values, nulls, nans, lower, upper], [4, 1, 2, undefined, undefined]);
  t.equal(metricsOf('float', [1]).nans, 0);
});

t.test('sizes and splits are those of the footer, and lists get only sizes', async (t) => {
  const schema = schemaOf({ id: 'long', tags: ['long'] });
  const { bytes, metrics } = buildFile(schema, [{ id: 1, tags: [] }], [{ tags: [1, 2] }]);
  const groups = parquetMetadata(bytes).row_groups;
  t.strictSame(
    metrics.splits,
    groups.map((group) => Number(group.file_offset)),
  );
  const sizes = groups.map(({ columns }) => Number(columns[1]!.meta_data!.total_compressed_size));
  t.strictSame(metrics.columns[1], { id: 3, size: sizes[0]! + sizes[1]! });
  const read = await queryParquet(bytes, 'SELECT count(*)::INT FROM read_parquet($file)');
  t.strictSame(read.getRowsJS(), [[2]]);
});

t.test(
  'only the first 100 columns are measured, and those that place a row in Kafka',
  async (t) => {
    const columns = Object.fromEntries(Array.from({ length: 120 }, (_, i) => [`c${i}`, 'int']));
    const built = buildFile(schemaOf({ ...columns, _offset: 'long' }), [{ _offset: 1 }]);
    const ids = ({ columns }: FileMetrics) => columns.map(({ id }) => id);
    t.strictSame(ids(built.metrics).slice(98), [99, 100, 121]);
  },
);

t.test('a null in a required column is never written', async (t) => {
  const schema = schemaOf({ user: { id: 'long!' } });
  const before = new Table(columnsOf(schemaOf({ user: { id: 'long' } })), false);
  before.root.children[0]!.add(before.addRow());
  const block = Buffer.concat(columnPieces(before));
  const job = { buffers: [block], size: block.length, isFirst: true, earlier: [] };
  const columns = JSON.stringify(columnsOf(schema));
  t.throws(() => build({ ...job, columns }), { code: 'schema.changed' });
  t.equal(buildFile(schema, [{ user: null }]).metrics.columns[0]!.nulls, 1);
});
