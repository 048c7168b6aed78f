// Filters, the time and the folder read a few members of a row that goes straight into columns.
import fc from 'fast-check';
import t, { type Test } from 'tap';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { writeInteger, writeShortDouble, writeTimestamp } from '../../src/formats/json-numbers.js';
import { Numeral } from '../../src/formats/columns/numbers.js';
import { timestampText } from '../../src/formats/columns/times.js';
import type { Settings } from '../support/process.js';
import { FakeRegistry, recordOf } from '../support/schema-registry.js';
import { openSink } from './parquet-sink.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

const DAY = Date.UTC(2024, 4, 1);
const READING = {
  time: { field: 'at', unit: 'ms' },
  sink: { path: 'kind={kind}/{time:yyyy-MM-dd}' },
} as const;

async function storedBy(settings: Settings, values: (string | Buffer)[]) {
  const sink = await openSink(settings);
  await sink.checkpoint(values);
  const { files, deadLetters, counts, outputs } = await sink.checkpoint(values);
  return {
    files: files.map(({ folder, bytes }) => `${folder} ${bytes.toString('base64')}`).sort(),
    refused: deadLetters.map(({ offset, reason }) => `${offset} ${reason}`),
    counts,
    maxTime: outputs[0]!.maxTime,
  };
}

async function compare(t: Test, settings: Settings, filter: string, values: (string | Buffer)[]) {
  const all = { ...READING, ...settings };
  const straight = await storedBy({ ...all, transforms: [{ filter }] }, values);
  const tree = await storedBy({ ...all, transforms: [{ filter }, { remove: 'absent' }] }, values);
  t.strictSame(straight, tree);
  const { written, dropped, deadLetters } = tree.counts;
  t.ok(Math.min(written, dropped, deadLetters) > 20 && tree.files.length > 3, 'of every outcome');
}

const rows = fc.sample(
  fc.record({
    id: fc.nat(),
    kind: fc.constantFrom('a', 'a', 'a', 'b', '名"'),
    at: fc.option(fc.constantFrom(DAY, DAY + 1, DAY + 86_400_000), { freq: 30 }),
    n: fc.option(fc.nat(9)),
  }),
  { seed: 1, numRuns: 1500 },
);

const spellings = [
  ({ n, ...rest }) => ({ ...rest, user: { n } }),
  ({ n, ...rest }) => ({ 'user.n': n, ...rest }),
  ({ n, ...rest }) => ({ ...rest, user: { n }, gone: null }),
];
const texts = rows.map((row, index) => {
  const json = JSON.stringify(spellings[index % 3]!(row), null, index % 5 === 0 ? 1 : 0);
  if (index % 101 === 0) return `${json}\n${json}`;
  return index % 103 === 0 ? json.replace('{', '{"topic":"sports",') : json;
});
t.test('JSON is filtered and routed alike, straight or by its tree', (t) =>
  compare(t, { decode: 'json' }, "user.n > 2 and topic != 'x' or exists(gone) and id < 9", texts),
);

const at = { type: 'long', logicalType: 'timestamp-millis' };
const fields = { id: 'int', kind: 'string', at: ['null', at], n: ['null', 'int'] };
const serialize = registry.serializer(recordOf('Row', fields));
const avro = rows.map((row) => serialize({ ...row, at: row.at && BigInt(row.at) }));
t.test('Avro is filtered and routed alike, straight or by its tree', (t) =>
  compare(t, { decode: 'avro', avro: { registry: registry.url } }, 'n > 2', avro),
);

const columns = { id: 'int', kind: 'string', at: 'long', n: 'int' };
const lines = rows.map(({ id, kind, at, n }) => [id, kind.replace('"', ''), at, n].join());
t.test('CSV is filtered and routed alike, straight or by its tree', (t) =>
  compare(t, { decode: 'csv', csv: { columns } }, 'n > 2', lines),
);

t.test("Avro's numbers are written as their strings are", async (t) => {
  const written = (write: (out: ByteWriter) => unknown) => {
    const out = new ByteWriter(64);
    return write(out) === false ? undefined : out.view().toString();
  };
  const sized = fc.integer({ min: 0, max: 53 }).chain((bits) => fc.bigInt(1n, 2n ** BigInt(bits)));
  const counts = fc.sample(sized, { seed: 1, numRuns: 3000 }).map((count) => Number(count) - 1);
  const wrong = counts.filter((count, index) => {
    const digits = 3 * (1 + (index % 3));
    const double = (index % 2 ? count : -count) / 10 ** (index % 6);
    const time = `"${timestampText(count, digits, false)}"`;
    return (
      written((out) => writeInteger(-count, out)) !== String(-count) ||
      (written((out) => writeShortDouble(double, out)) ?? String(double)) !== String(double) ||
      (written((out) => writeTimestamp(count, digits, false, out)) ?? time) !== time
    );
  });
  t.strictSame(wrong, []);
});

t.test('a long double is read without text only if that gives the same', async (t) => {
  const doubles = fc.sample(fc.double({ min: 1e-4, max: 1e17, noNaN: true }), {
    seed: 1,
    numRuns: 3000,
  });
  const texts = doubles.flatMap((one, index) => [
    String(one),
    `${one}`.slice(0, -1) + (index % 10),
  ]);
  const sure = texts.filter(
    (text) => !Number.isNaN(new Numeral().read(Buffer.from(text)).sureDouble()),
  );
  const wrong = sure.filter((text) => {
    const number = new Numeral().read(Buffer.from(text));
    return number.sureDouble() !== Number(text) || !number.fits({ kind: 'double' });
  });
  t.strictSame(wrong, []);
  t.ok(sure.length > texts.length / 2 && sure.length < texts.length);
});
