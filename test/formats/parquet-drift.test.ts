import { DuckDBDecimalValue, DuckDBTypeId } from '@duckdb/node-api';
import type { DuckDBType, DuckDBValue } from '@duckdb/node-api';
import type { DuckDBListValue, DuckDBMapValue, DuckDBStructValue } from '@duckdb/node-api';
import fc from 'fast-check';
import t from 'tap';
import { parseDecimal } from '../../src/base/json/numbers.js';
import { ExactNumber, parseJson } from '../../src/index.js';
import { queryParquet } from '../support/parquet.js';
import { disagreements, openSink } from './parquet-sink.js';

const isNumber = (value: unknown) =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
const isContainer = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !isNumber(value);
const tellsNothing = (value: unknown): boolean =>
  isContainer(value) ? Object.values(value).every(tellsNothing) : (value ?? null) === null;
const digitsOf = (value: unknown) => JSON.stringify(parseDecimal(String(value)));

/** Whether a cell has all that a value says: as it is, as its JSON text, or without its quotes. */
function holds(cell: unknown, value: unknown): boolean {
  if ((cell ?? null) === null) return tellsNothing(value);
  if (typeof cell === 'string' && typeof value !== 'string') return holds(parseJson(cell), value);
  if (isNumber(cell)) return digitsOf(cell) === digitsOf(value);
  if (!isContainer(cell)) return String(cell) === String(value);
  if (!isContainer(value) || Array.isArray(cell) !== Array.isArray(value)) return false;
  if (Array.isArray(cell) && cell.length !== value.length) return false;
  return Object.keys({ ...cell, ...value }).every((name) => holds(cell[name], value[name]));
}

function fromDuckDb(value: DuckDBValue, type: DuckDBType): unknown {
  if (value === null) return null;
  if (type.alias === 'JSON') return parseJson(value as string);
  if (value instanceof DuckDBDecimalValue) return new ExactNumber(`${value.value}e-${value.scale}`);
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
      return (value as DuckDBListValue).items.map((item) => fromDuckDb(item, type.valueType));
    case DuckDBTypeId.MAP:
      return Object.fromEntries(
        (value as DuckDBMapValue).entries.map((e) => [e.key, fromDuckDb(e.value, type.valueType)]),
      );
    case DuckDBTypeId.STRUCT: {
      const { _extra, ...members } = Object.fromEntries(
        Object.entries((value as DuckDBStructValue).entries).map(([name, member]) => [
          name,
          fromDuckDb(member, type.typeForEntry(name)),
        ]),
      );
      return { ...members, ...(_extra as object) };
    }
    default:
      return value;
  }
}

async function rowsOf(file: Buffer) {
  const table = await queryParquet(file, 'SELECT stored FROM read_parquet($file) stored');
  return table.getRows().map(([row]) => fromDuckDb(row!, table.columnType(0)));
}

const name = fc.constantFrom('a', 'a', 'b', 'c', 'A', '');
const objects = (member: fc.Arbitrary<string>) =>
  fc
    .uniqueArray(fc.tuple(name, member), { selector: ([name]) => name, maxLength: 3 })
    .map((members) => `{${members.map(([name, json]) => `"${name}":${json}`)}}`);
const lists = (item: fc.Arbitrary<string>) =>
  fc.array(item, { maxLength: 2 }).map((items) => `[${items}]`);
const odd = fc.constantFrom(
  ...'null null [] {} true "true" "7" "x\\n" 1.10 -2e-3 9007199254740993'.split(' '),
  ...'0.1234567890123456789 99999999999999999999 1e300 [1] {"a":1} {"b":null,"b":null}'.split(' '),
);
const drifting = (usual: fc.Arbitrary<string>) =>
  fc.oneof({ arbitrary: usual, weight: 8 }, { arbitrary: odd, weight: 1 });
/** A sink's rows share an outline, or nearly every column would be JSON text. */
const outlines = fc
  .tuple(
    fc.constantFrom('7', '0.5', 'false'),
    fc.array(fc.constantFrom(objects, objects, lists), { maxLength: 3 }),
  )
  .map(([leaf, wraps]) =>
    objects(wraps.reduce((inner, wrap) => drifting(wrap(inner)), drifting(fc.constant(leaf)))),
  );
const some = <T>(item: fc.Arbitrary<T>) => fc.array(item, { minLength: 1, maxLength: 4 });

t.test(
  'whatever drifts, each record is stored whole or is a dead letter, under one schema',
  async (t) => {
    const sinks = outlines.chain((row) => some(some(some(row))));
    const total = { stored: 0, refused: 0 };
    for (const checkpoints of fc.sample(sinks, {
      seed: 5,
      numRuns: 60,
    })) {
      const sink = await openSink();
      const faults: string[] = [];
      for (const [index, chunks] of checkpoints.entries()) {
        // This gives up if reading again does not end.
        const { files, deadLetters } = await sink.checkpoint(...chunks);
        const refused = new Set(deadLetters.map(({ offset }) => offset));
        const kept = chunks.flat().filter((_, offset) => !refused.has(offset));
        const rows = files[0] ? await rowsOf(files[0].bytes) : [];
        faults.push(...kept.filter((text, at) => !holds(rows[at], parseJson(text))));
        if (rows.length !== kept.length) faults.push(`${rows.length} rows of ${kept.length}`);
        if (index === 0) faults.push(...sink.reasons);
        total.stored += kept.length;
        total.refused += refused.size;
      }
      t.strictSame([...faults, ...disagreements(sink.files)], [], JSON.stringify(checkpoints));
    }
    t.ok(total.refused > 20 && total.stored > 4 * total.refused, JSON.stringify(total));
  },
);

t.test('a dead letter leaves the files as they would be without its record', async (t) => {
  const schema = { item: { id: 'int', tags: ['string'] } };
  const settings = {
    transforms: [{ split: 'item', when: 'many == true' }],
    sink: { schema, undeclared: 'infer', path: '{value.item.f}' } as const,
  };
  const item = (value: fc.Arbitrary<string>, id: string) =>
    fc
      .tuple(fc.nat(2), lists(fc.constantFrom('"t"', 'null')), value)
      .map(([folder, tags, v]) => `{"f":${folder},"tags":${tags},"v":${v},"id":${id}}`);
  const [fine, wider] = [item(lists(fc.constant('1')), '1'), item(lists(odd), '2')];
  const misfit = item(lists(odd), '"x"');
  const many = (items: string[]) => `{"many":true,"item":[${items}]}`;
  const records = fc.oneof(
    fine.map((one) => ({ isGood: true, text: `{"item":${one}}` })),
    some(fine).map((items) => ({ isGood: true, text: many(items) })),
    misfit.map((one) => ({ isGood: false, text: `{"new":1,"item":${one}}` })),
    fc
      .tuple(some(fc.oneof(fine, wider)), misfit)
      .map((items) => ({ isGood: false, text: many(items.flat()) })),
    fc
      .tuple(wider, misfit)
      .map((items) => ({ isGood: false, text: items.map((one) => `{"item":${one}}`).join('\n') })),
  );
  const chunks = fc.array(records, { minLength: 8, maxLength: 16 });
  for (const checkpoints of fc.sample(fc.tuple(chunks, chunks), { seed: 7, numRuns: 25 })) {
    const [all, good] = [await openSink(settings), await openSink(settings)];
    for (const chunk of checkpoints) {
      await all.checkpoint(chunk.map(({ text }) => text));
      await good.checkpoint(chunk.map(({ text, isGood }) => (isGood ? text : '')));
    }
    t.equal(all.reasons.length, checkpoints.flat().filter(({ isGood }) => !isGood).length);
    t.ok(all.files.length > 0 && Buffer.concat(all.files).equals(Buffer.concat(good.files)));
  }
});
