import t from 'tap';
import { MAX_COLUMNS } from '../../src/formats/columns/limits.js';
import { queryParquet, TABLE } from '../support/parquet.js';
import { openPipeline, schemaStore } from '../support/process.js';
import { fieldsOf, openSink } from './parquet-sink.js';

const PARQUET = { decode: 'json', sink: { format: 'parquet' } } as const;

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
const rowOf = (id: number, names: string[]) =>
  JSON.stringify({ id, ...Object.fromEntries(names.map((name) => [name, id])) });
/** Each has ten names of its own, and every fifth has `often`. */
const changing = (count: number, first = 0) =>
  times(count, (index) => {
    const id = first + index;
    return rowOf(id, [...times(10, (k) => `u${id}_${k}`), ...(id % 5 === 0 ? ['often'] : [])]);
  });
const namesIn = (file: Buffer) => [...fieldsOf(file).keys()];

t.test('names that come once among thousands go in _extra, and none is lost', async (t) => {
  const { runChunks, news } = await openPipeline(PARQUET, schemaStore());
  // No chunk has enough of them to fill the schema by itself.
  const first = await runChunks([changing(90), changing(90, 90), changing(120, 180)]);
  // Each run is of a new daemon, so this one is given what the last told its workers.
  const { schema } = news.at(-1)!;
  const second = await runChunks([[...changing(20, 300), rowOf(7, ['late', 'often'])]], { schema });
  const sql = `SELECT count(often)::INT, sum(len(json_keys(_extra)))::INT FROM ${TABLE}`;
  for (const [{ files, rereads, codes }, counts] of [
    [first, [60, 3000]],
    [second, [5, 201]],
  ] as const) {
    t.strictSame([namesIn(files[0]!.bytes), rereads, codes], [['id', 'often', '_extra'], 0, []]);
    t.strictSame((await queryParquet(files[0]!.bytes, sql)).getRowsJS(), [counts]);
  }

  const restarted = await runChunks([[rowOf(8, ['late'])]]);
  t.strictSame(namesIn(restarted.files[0]!.bytes), ['id', 'often', '_extra', 'late']);
});

t.test('stored columns stay, and nested ones are still inferred', async (t) => {
  const { runChunks, news } = await openPipeline(PARQUET, schemaStore());
  await runChunks([['{"rare":1,"o":{"a":1}}']]);
  await runChunks([changing(300)]);
  const { schema } = news.at(-1)!;
  const { files } = await runChunks([['{"o":{"b":2},"other":1}']], { schema });
  t.strictSame(namesIn(files[0]!.bytes), ['rare', 'o', 'o.a', 'o.b', 'id', 'often', '_extra']);
});

t.test('wide and sparse records get every column that there is room for', async (t) => {
  const columnsFor = async (rows: string[]) => {
    const sink = await openSink();
    await sink.checkpoint(rows);
    return namesIn(sink.files[0]!).filter((name) => name !== '_extra').length;
  };
  t.equal(await columnsFor(changing(190)), 1902, 'too few to fill the schema');
  const wide = (id: number) =>
    rowOf(
      id,
      times(1500, (k) => `u${id}_${k}`),
    );
  t.equal(await columnsFor(times(2, wide)), MAX_COLUMNS, 'too few rows to tell');
  const sparse = (id: number) =>
    rowOf(
      id,
      times(10, (k) => `m${(10 * id + k) % 2500}`),
    );
  t.equal(await columnsFor(times(400, sparse)), MAX_COLUMNS, 'names come again');
});

t.test('a CSV header is spared them too', async (t) => {
  const csv = await openPipeline({ decode: 'json', sink: { format: 'csv' } }, schemaStore());
  const first = await csv.runChunks([changing(90), changing(210, 90), changing(5, 300)]);
  t.equal(first.lines[0], 'id,often,_extra');
  t.equal(first.lines.length, 306);
  t.equal(first.bytes.toString().match(/""u\d+_\d""/g)!.length, 3050);
});
