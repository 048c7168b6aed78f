// Whatever `jsonl` or `csv` stores, DuckDB and pyarrow read back as the same records.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual, promisify } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { processRecords } from '../support/process.js';
import { pythonWith, READER_PACKAGES } from '../support/python.js';

// The first run installs the readers.
const TIMEOUT = 180_000;
t.setTimeout(TIMEOUT);

const SCRIPT = fileURLToPath(new URL('readback-nasty.py', import.meta.url));
const SEED = 1;
const READERS = ['duckdb', 'pyarrow'] as const;
const DIALECTS = [
  { delimiter: ',', nullText: '' },
  { delimiter: '\t', nullText: '\\N' },
  { delimiter: ';', nullText: 'NULL' },
];

type Row = Record<string, unknown>;
type Reading = Record<(typeof READERS)[number], Row[] | string>;
type Members = [name: string, json: string][];
interface File {
  bytes: Buffer | string;
  dialect?: (typeof DIALECTS)[number];
}

const piece = fc.constantFrom(
  ...['a', 'A', 'é', '杭', '😀', ' ', '\u00a0', '\t', '\0', '\x01', '\x1b', '\x7f', '\u0085'],
  ...['\u2028', '\uFEFF', '#', '\r', '\n', '\r\n', '"', "'", ',', ';', '\\', '\\N', 'NULL', '='],
);
const rarely = <T>(usual: fc.Arbitrary<T>, ...odd: T[]) =>
  fc.oneof({ arbitrary: usual, weight: 12 }, fc.constantFrom(...odd));
const text = rarely(fc.string({ unit: piece, maxLength: 3 }), '\ud800', 'a\udc00', '_extra');
const string = text.map((one) => JSON.stringify(one));
/** `jsonl` keeps their digits, though pyarrow refuses them. */
const HUGE = [
  '1e999',
  '-1.8E+308',
  '18446744073709551616',
  '-9223372036854775809',
  `1${'0'.repeat(400)}.0`,
];
const number = rarely(
  fc.constantFrom('0', '-5', '1.10', '1e308', '1E-999', '5e-324', '0e999', '9223372036854775807'),
  '18446744073709551615',
  ...HUGE,
);
const nested = (depth: number) => `${'['.repeat(depth)}1${']'.repeat(depth)}`;
const objectOf = (members: Members) =>
  `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join()}}`;
const scalar = fc.oneof(string, string, number, fc.constantFrom('null', 'true'));
const value = rarely(
  fc.oneof(
    { arbitrary: scalar, weight: 4 },
    fc.array(fc.tuple(text, scalar), { maxLength: 2 }).map(objectOf),
  ),
  ...[nested(99), nested(100), '{"a":1,"\\u0061":2}'],
);

/** The records of one topic, which draw on a few names. */
const topics = fc.array(text, { minLength: 1, maxLength: 4 }).chain((names) => {
  const member = fc.tuple(fc.constantFrom(...names, names[0]!.toUpperCase()), value);
  return fc.array(fc.array(member, { maxLength: 3 }), { minLength: 1, maxLength: 6 });
});

async function readBack(files: File[], directory: string) {
  const manifest = files.map(({ bytes, dialect }, index) => {
    const path = join(directory, `${index}.${dialect ? 'csv' : 'jsonl'}`);
    writeFileSync(path, bytes);
    return { path, ...dialect };
  });
  writeFileSync(join(directory, 'manifest.json'), JSON.stringify(manifest));
  const python = await pythonWith(READER_PACKAGES);
  const args = [SCRIPT, join(directory, 'manifest.json')];
  const { stdout } = await promisify(execFile)(python, args, { maxBuffer: 2 ** 28 });
  return JSON.parse(stdout) as Reading[];
}

/** What each reader that did not find `expected` found. */
function faults(reading: Reading, expected: Row[], tidy = (row: Row) => row) {
  return READERS.flatMap((reader) => {
    const rows = typeof reading[reader] === 'string' ? reading[reader] : reading[reader].map(tidy);
    return isDeepStrictEqual(rows, expected) ? [] : [{ reader, rows, expected }];
  });
}

/** CSV has no types, and a null is a missing field. JSON text is compared by its value. */
function asCells(row: Row): Row {
  const cellOf = (cell: unknown) => {
    if (typeof cell !== 'string')
      return typeof cell === 'number' ? `${cell}` : JSON.stringify(cell);
    if (/^-?\d/.test(cell)) return `${Number(cell)}`;
    return /^[[{]/.test(cell) ? JSON.stringify(JSON.parse(cell)) : cell;
  };
  const present = Object.entries(row).filter(([, cell]) => cell !== null);
  return Object.fromEntries(present.map(([name, cell]) => [name, cellOf(cell)]));
}

function withExtra({ _extra, ...row }: Row) {
  return asCells({ ...row, ...JSON.parse((_extra as string | null) ?? '{}') });
}

t.test('csv', { timeout: TIMEOUT }, async (t) => {
  const files: (File & { expected: Row[] })[] = [];
  for (const [index, records] of fc.sample(topics, { seed: SEED, numRuns: 120 }).entries()) {
    const dialect = DIALECTS[index % DIALECTS.length]!;
    const sent = records.map(objectOf);
    const result = await processRecords({ sink: { format: 'csv', csv: dialect } }, sent);
    const refused = new Set(result.deadLetters.map(({ offset }) => offset));
    for (const offset of refused) {
      const names = records[offset]!.map(([name]) => name);
      const isBad = new Set(names).size < names.length || /\\ud[8c]00/.test(sent[offset]!);
      if (!isBad) t.fail(`refused ${sent[offset]}`);
    }
    const rows = sent.filter((_, offset) => !refused.has(offset)).map((one) => JSON.parse(one));
    for (const { bytes, records } of result.files) {
      files.push({ bytes, dialect, expected: rows.splice(0, records).map(asCells) });
    }
    if (rows.length > 0) t.fail(`lost ${JSON.stringify(rows)}`);
  }
  const careless = [
    { bytes: 'a,A\n1,2\n', expected: [{ a: '1', A: '2' }] },
    { bytes: '\uFEFFa\n1\n', expected: [{ '\uFEFFa': '1' }] },
    { bytes: 'a\n1\n\n', expected: [{ a: '1' }, {}] },
  ].map((file) => ({ ...file, dialect: DIALECTS[0]! }));

  const all = [...files, ...careless];
  const readings = await readBack(all, t.testdir());
  const found = all.map(({ expected }, index) => faults(readings[index]!, expected, withExtra));
  t.ok(files.length > 100);
  t.strictSame(found.slice(0, files.length).flat(), []);
  t.notOk(
    found.slice(files.length).some(({ length }) => length === 0),
    'it sees what a careless encoder would write',
  );
});

t.test('jsonl', { timeout: TIMEOUT }, async (t) => {
  const record = rarely(
    fc.array(fc.tuple(text, value), { maxLength: 3 }).map(objectOf),
    ...['null', '7', '"a"', '[{"a":1}]'],
  );
  // One record a file, since pyarrow also needs a field to keep its type from row to row.
  const cases = [];
  for (const sent of fc.sample(record, { seed: SEED, numRuns: 250 })) {
    const { bytes, codes } = await processRecords({ sink: { format: 'jsonl' } }, [
      `\uFEFF ${sent}\r\n`,
    ]);
    cases.push({ sent, code: codes[0], bytes: codes[0] ? `${sent}\n` : bytes });
  }
  const readings = await readBack(cases, t.testdir());
  const checked = cases.map(({ sent, code }, index) => {
    const isHuge = !code && HUGE.some((digits) => sent.includes(digits));
    const found = faults(readings[index]!, [JSON.parse(sent)]);
    return { sent, code, faults: found.filter(({ reader }) => !isHuge || reader !== 'pyarrow') };
  });
  t.strictSame(
    checked.filter(({ code, faults }) => !code && faults.length > 0),
    [],
    'what is stored is read back',
  );
  t.strictSame(
    checked.filter(({ code, faults }) => code && faults.length === 0),
    [],
    'what is refused would not have been',
  );
  t.strictSame(
    [...new Set(checked.flatMap(({ code }) => code ?? []))].sort(),
    ['not-object', 'not-utf8', 'repeated-field', 'too-deep'].map((one) => `record.${one}`),
  );
});
