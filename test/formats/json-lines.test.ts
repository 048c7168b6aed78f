import t from 'tap';
import { Table } from '../../src/formats/columns/table.js';
import type { ScalarType } from '../../src/formats/columns/types.js';
import { jsonLines } from '../../src/formats/parquet/read/json-lines.js';

/** The lines of a column of 64-bit values, whose name is wider in bytes than in characters. */
function linesOf(type: ScalarType, counts: (bigint | null)[]): Buffer {
  const table = new Table({ kind: 'struct', fields: [{ name: '数', type }] }, false);
  const vector = table.root.children[0]!;
  for (const count of counts) {
    const slot = table.addRow();
    if (count === null) continue;
    vector.add(slot);
    vector.values.bigint(count);
  }
  return jsonLines(table);
}

const expected = (values: unknown[]) => values.map((one) => `{"数":${String(one)}}\n`).join('');

t.test('a long keeps its digits on both sides of what a double holds', async (t) => {
  const edges = [0n, 2n ** 31n, 2n ** 32n, 2n ** 53n - 1n, 2n ** 53n + 1n, 2n ** 63n - 1n];
  const counts = [...edges, null, ...edges.map((one) => -one)];
  const lines = linesOf({ kind: 'long' }, counts);
  linesOf({ kind: 'long' }, [7n]);
  t.equal(String(lines), expected(counts), 'also once a later batch is printed');
});

t.test('a timestamp may be before 1970, far ahead, or beyond any date', async (t) => {
  const counts = [-1n, 0n, 8_999_999_999_999_999n, 9_999_999_999_999_999n, 2n ** 63n - 1n];
  t.equal(
    String(linesOf({ kind: 'timestamp', local: false }, counts)),
    expected([
      '"1969-12-31T23:59:59.999999Z"',
      '"1970-01-01T00:00:00.000000Z"',
      '"2255-03-14T15:59:59.999999Z"',
      '"2286-11-20T17:46:39.999999Z"',
      counts.at(-1),
    ]),
  );
});
