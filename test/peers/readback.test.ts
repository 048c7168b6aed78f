import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { DEFAULT_TIMESTAMP, type TestRecord } from '../support/batches.js';
import { openPipeline, type Settings } from '../support/process.js';
import { pythonWith, READER_PACKAGES } from '../support/python.js';
import { FakeRegistry } from '../support/schema-registry.js';
import { asAvro, asCsv, asInferred, asJson, asRead, AVRO_SCHEMA, COLUMNS } from './events.js';
import { sampleEvents, type Event } from './events.js';

// The first run installs the readers.
const TIMEOUT = 180_000;
t.setTimeout(TIMEOUT);

const SCRIPT = fileURLToPath(new URL('readback.py', import.meta.url));
const RECORDS_PER_CHUNK = 25;

/** How readback.py is to read a file. */
interface Reading {
  reader: 'parquet' | 'json' | 'csv' | 'sent-csv' | 'envelope' | 'latin1';
  base64?: string[];
  json?: string[];
}

interface Case {
  name: string;
  settings: Settings;
  records: TestRecord[];
  reading: Reading;
  expected: unknown[];
  /** An inferred column comes with its first value, so a null changes the order. */
  isInAnyOrder?: boolean;
}

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());
const serialize = registry.serializer(AVRO_SCHEMA);

const inputs = {
  json: { settings: { decode: 'json' }, send: asJson },
  csv: {
    settings: {
      decode: 'csv',
      csv: { columns: { ...COLUMNS, tags: 'json', place: 'json' }, nullText: '\\N' },
    },
    send: asCsv,
  },
  avro: {
    settings: { decode: 'avro', avro: { registry: registry.url } },
    send: (event: Event) => serialize(asAvro(event)),
  },
} satisfies Record<string, { settings: Settings; send: unknown }>;

const AS_JSON: Reading = { reader: 'json', base64: ['blob'] };
const AS_CSV: Reading = { reader: 'csv', base64: ['blob'], json: ['tags', 'place'] };
const AS_ENVELOPE: Reading = { reader: 'envelope', base64: ['keyBase64', 'valueBase64'] };

function asEnvelope({ key = null, value }: TestRecord, offset: number) {
  const members = (name: string, sent: TestRecord['value']) => {
    const bytes = sent === null ? null : Buffer.from(sent);
    return {
      [name]: bytes && isUtf8(bytes) ? `string:${bytes}` : null,
      [`${name}Base64`]: bytes && !isUtf8(bytes) ? `binary:${bytes.toString('hex')}` : null,
    };
  };
  return {
    offset: `int64:${offset}`,
    timestamp: `int64:${DEFAULT_TIMESTAMP}`,
    ...members('key', key),
    ...members('value', value),
  };
}

function* casesOf(compression: 'none' | 'gzip' | 'zstd', seed: number): Generator<Case> {
  const all = sampleEvents(seed, 150);
  for (const [input, { settings, send }] of Object.entries(inputs)) {
    const of = (sink: Settings['sink'], reading: Reading, events = all, read = asRead) => ({
      name: `${input} to ${sink!.schema ? 'declared ' : ''}${sink!.format}, ${compression}`,
      settings: { ...settings, sink: { ...sink, compression } },
      records: events.map((event) => ({ key: event.blob, value: send(event) })),
      reading,
      expected: events.map(read),
    });
    yield of({ format: 'jsonl' }, AS_JSON);
    yield of({ format: 'csv' }, AS_CSV);
    yield of({ format: 'parquet', schema: COLUMNS }, { reader: 'parquet' });

    const envelope = of({ format: 'envelope' }, AS_ENVELOPE);
    const records = [...envelope.records, { value: null }];
    yield { ...envelope, records, expected: records.map(asEnvelope) };

    if (input === 'csv') {
      const textLines = all.filter(({ name }) => !/\p{Cc}/u.test(name ?? ''));
      yield of({ format: 'lines' }, { ...AS_CSV, reader: 'sent-csv' }, textLines);
      yield of({ format: 'parquet' }, { reader: 'parquet', json: ['tags', 'place'] });
    } else {
      yield of({ format: 'lines' }, AS_JSON);
      const isInferred = input === 'json';
      const read = isInferred ? asInferred : asRead;
      yield {
        ...of({ format: 'parquet' }, { reader: 'parquet' }, all, read),
        isInAnyOrder: isInferred,
      };
    }
  }

  const highByte = fc.integer({ min: 0xa0, max: 0xff });
  const lines = fc
    .sample(fc.array(highByte, { minLength: 1 }), { seed, numRuns: 100 })
    .map((bytes) => Buffer.from(bytes));
  yield {
    name: `bytes that are not UTF-8 to lines, ${compression}`,
    settings: { sink: { compression } },
    records: lines.map((value) => ({ value })),
    reading: { reader: 'latin1' },
    expected: lines.map((line) => ({ line: `string:${line.toString('latin1')}` })),
  };
}

/** Several row groups, in which columns have several pages and outgrow their dictionaries. */
function largeCase(): Case {
  const some = sampleEvents(4, 50);
  const events = Array.from({ length: 4000 }, (_, index) => ({
    ...some[index % some.length]!,
    name: `${Math.floor(index / 2)}`.padEnd(1500, '.'),
  }));
  return {
    name: 'a large Snappy file',
    settings: {
      decode: 'json',
      sink: { format: 'parquet', schema: COLUMNS, rowGroupSize: '3MiB' },
    },
    records: events.map((event) => ({ value: asJson(event) })),
    reading: { reader: 'parquet' },
    expected: events.map(asRead),
  };
}

/** A module that does what careless code does to a 64-bit id. */
function roundingCase(faithful: Case): Case {
  const module = `export default ({ value }) =>
    ({ value: { ...value, id: value.id === 9007199254740993n ? 9007199254740992n : value.id } });`;
  const settings = { transforms: [{ module: 'round.ts' }], files: { 'round.ts': module } };
  return { ...faithful, settings: { ...faithful.settings, ...settings } };
}

/** Writes each case's one file, and returns what each reader finds in it. */
async function writeAndRead(cases: Case[], directory: string) {
  const manifest = [];
  for (const [index, { name, settings, records, reading }] of cases.entries()) {
    const chunks = Array.from({ length: Math.ceil(records.length / RECORDS_PER_CHUNK) }, (_, i) =>
      records.slice(i * RECORDS_PER_CHUNK, (i + 1) * RECORDS_PER_CHUNK),
    );
    const { files, codes } = await (await openPipeline(settings)).runChunks(chunks);
    assert.deepEqual({ name, files: files.length, codes }, { name, files: 1, codes: [] });
    const path = join(directory, `${index}${files[0]!.extension}`);
    writeFileSync(path, files[0]!.bytes);
    manifest.push({ path, ...reading });
  }
  const manifestPath = join(directory, 'manifest.json');
  writeFileSync(manifestPath, JSON.stringify(manifest));

  const python = await pythonWith(READER_PACKAGES);
  const { stdout } = await promisify(execFile)(python, [SCRIPT, manifestPath], {
    maxBuffer: 2 ** 28,
  });
  return JSON.parse(stdout) as Record<'pyarrow' | 'duckdb', unknown[]>[];
}

/** The rows that differ, as text that also holds the order of the columns. */
function differences(rows: unknown[], { expected, isInAnyOrder }: Case) {
  const sorted = (_: string, value: unknown) =>
    isInAnyOrder && value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort())
      : value;
  return Array.from({ length: Math.max(rows.length, expected.length) }, (_, index) => ({
    read: JSON.stringify(rows[index], sorted),
    sent: JSON.stringify(expected[index], sorted),
  })).filter(({ read, sent }) => read !== sent);
}

t.test('other readers find what was sent', { timeout: TIMEOUT }, async (t) => {
  const cases = [...casesOf('none', 1), ...casesOf('gzip', 2), ...casesOf('zstd', 3), largeCase()];
  const broken = roundingCase(cases.find(({ name }) => name === 'json to parquet, none')!);
  const results = await writeAndRead([...cases, broken], t.testdir());

  for (const reader of ['pyarrow', 'duckdb'] as const) {
    for (const [index, one] of cases.entries()) {
      const [first] = differences(results[index]![reader], one);
      t.equal(first, undefined, `${reader} reads ${one.name}`);
    }
    const found = differences(results.at(-1)![reader], broken);
    t.match(
      found,
      { length: 1, 0: { read: /int64:9007199254740992/ } },
      `${reader} sees one digit`,
    );
  }
});
