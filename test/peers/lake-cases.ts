// Small sinks, each with what Spark and Hive must find in it.
import type { PipelineSpec } from '../daemon/site.js';
import type { MockRecord } from '../support/mock-kafka.js';
import { decimalBytes, type FakeRegistry, recordOf } from '../support/schema-registry.js';

export interface Question {
  /** Spark's `mergeSchema` over the folder, as `files`; or the table that is printed for an engine. */
  via: 'files' | 'spark' | 'hive';
  sql: string;
  /** In any order; or the error. */
  rows: string[] | RegExp;
}

interface Case {
  pipeline: PipelineSpec;
  records: (MockRecord | string)[];
  questions: Question[];
}

const AT = Date.UTC(2026, 0, 31, 8, 0, 0, 123);
const ask = (via: Question['via'], sql: string, ...rows: string[]) => ({ via, sql, rows });

/** Each record is in its own partition and folder. */
const mixed: Case = {
  pipeline: { checkpoint: '1h', sink: { path: 'dt={time:yyyy-MM-dd}/country={country}' } },
  records: [
    { country: 'NO', off: null, tags: [], price: 10, uid: 7, 'a`b': { 'c d': 1 }, select: 1 },
    { country: 'a/b', off: 5, tags: [1], price: 10.5, uid: '7', 'x.y': 2, 'z;': 3, 'u,v': 4 },
  ].map((value, partition) => ({ value: JSON.stringify(value), partition, timestamp: AT })),
  questions: [
    ask(
      'files',
      `SELECT sum(price), count(DISTINCT uid), sum(off), max(tags), typeof(max(off)) FROM files`,
      '20.5|1|5|[1]|bigint',
    ),
    ask(
      'spark',
      'SELECT dt, country, price, `a``b`.`c d`, `select`, `x.y`, `u,v` FROM mixed',
      '2026-01-31|NO|10.0|1|1|None|None',
      '2026-01-31|a/b|10.5|None|None|2|4',
    ),
    ask(
      'hive',
      'SELECT dt, country, price, uid, `select` FROM mixed',
      '2026-01-31|NO|10.0|7|1',
      '2026-01-31|a/b|10.5|7|NULL',
    ),
  ],
};

const VALUES = {
  small: ['decimal(5,2)', '-1.50'],
  middle: ['decimal(18,4)', '12345678901234.5678'],
  wide: ['decimal(38,2)', '-123456789012345678901234567890123456.78'],
  at: ['timestamp', '2026-01-31T08:00:00.123456Z'],
  wall: ['local-timestamp', '2026-01-31T08:00:00'],
  fine: ['timestamp(ns)', '2026-01-31T08:00:00.123456789Z'],
  opens: ['time', '00:00:01'],
  born: ['date', '2026-01-31'],
  few: ['int', 1],
  ratio: ['float', 0.5],
  ok: ['boolean', true],
  bytes: ['binary', 'YWJj'],
  any: ['json', { a: 1 }],
  prices: [{ '*': ['decimal(5,2)'] }, { a: ['1.25'] }],
};
const DECIMALS = '-1.50|12345678901234.5678|-123456789012345678901234567890123456.78';

function typed(sink: object, ...questions: Question[]): Case {
  const part = (index: number) =>
    Object.fromEntries(Object.entries(VALUES).map(([name, both]) => [name, both[index]]));
  const pipeline = { sink: { schema: part(0), ...sink } };
  return { pipeline, records: [JSON.stringify(part(1))], questions };
}

const csv: Case = {
  pipeline: { sink: { format: 'csv', path: 'n={n}', csv: { delimiter: ';' } } },
  records: ['{"n":1,"text":"a;\\"b\\" \\\\c"}', '{"n":2,"text":"d","x;y":0.10}'],
  questions: [
    ask('spark', 'SELECT * FROM csv', '1|a;"b" \\c|None|1', '2|d|0.10|2'),
    ask('hive', 'SELECT * FROM csv', '1|a;"b" \\c||1', '2|d|0.10|2'),
  ],
};

function avroCases(registry: FakeRegistry): Record<string, Case> {
  const row = recordOf('Row', {
    total: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
    at: { type: 'long', logicalType: 'timestamp-millis' },
    opens: { type: 'int', logicalType: 'time-millis' },
  });
  const serialize = registry.serializer(recordOf('Change', { after: row }));
  const value = serialize({ after: { total: decimalBytes(1050n), at: AT, opens: 1500 } });
  const after = (step: object, prefix: string): Case => ({
    pipeline: { decode: 'avro', avro: { registry: registry.url }, transforms: [step] },
    records: [{ value }],
    questions: [
      ask(
        'files',
        'SELECT typeof(@total), @total, typeof(@at), @at, @opens FROM files'.replaceAll(
          '@',
          prefix,
        ),
        'decimal(9,2)|10.50|timestamp|2026-01-31 08:00:00.123|00:00:01.500',
      ),
    ],
  });
  return {
    unwrapped: after({ set: { value: { from: 'after' } } }, ''),
    renamed: after({ rename: { after: 'now' } }, 'now.'),
    flattened: after({ flatten: 'value' }, 'after_'),
  };
}

export function casesOf(registry: FakeRegistry): Record<string, Case> {
  return {
    mixed,
    csv,
    ...avroCases(registry),
    nested: {
      pipeline: { sink: { path: 'raw/dt={time:yyyy-MM-dd}/{time:HH}' } },
      records: [{ value: '{"id":1}', timestamp: AT }],
      questions: [
        ask('spark', 'SELECT * FROM nested', '1'),
        ask('hive', 'SELECT * FROM nested', '1|2026-01-31'),
      ],
    },
    stranger: { pipeline: {}, records: ['{"price":10}'], questions: [] },
    int64: typed(
      {},
      { via: 'files', sql: 'SELECT small FROM files', rows: /PARQUET_TYPE_ILLEGAL.*NANOS/ },
      ask(
        'spark',
        'SELECT * FROM int64',
        `${DECIMALS}|2026-01-31 08:00:00.123456|2026-01-31 08:00:00|2026-01-31|1|0.5|true|abc|{"a":1}|{a -> [1.25]}`,
      ),
      { via: 'hive', sql: 'SELECT at FROM int64', rows: /cannot be cast to .*TimestampWritable/ },
    ),
    int96: typed(
      { timestamps: 'int96' },
      { via: 'files', sql: 'SELECT small FROM files', rows: /UNSUPPORTED_TIME_TYPE/ },
      ask(
        'spark',
        'SELECT at, wall, fine FROM int96',
        '2026-01-31 08:00:00.123456|2026-01-31 08:00:00|2026-01-31 08:00:00.123456',
      ),
      ask(
        'hive',
        'SELECT * FROM int96',
        `${DECIMALS}|2026-01-31 08:00:00.123456|2026-01-31 08:00:00|2026-01-31 08:00:00.123456789|1000000|2026-01-31|1|0.5|true|abc|{"a":1}|{"a":[1.25]}`,
      ),
    ),
  };
}
