import t from 'tap';
import { timeSettings } from '../../src/formats/time/settings.js';
import { columnsOf } from '../support/parquet.js';
import { processRecords, type Settings } from '../support/process.js';

type Time = Partial<Extract<Settings['time'], object>>;

const timezone = 'Asia/Shanghai';

/** The time that a field stands for, or the reason of its dead letter. */
async function fieldTime(value: unknown, time: Time = {}) {
  const { outputs, deadLetters } = await processRecords(
    { decode: 'json', time: { field: 't', ...time }, sink: { timezone } },
    [JSON.stringify({ t: value })],
  );
  return deadLetters[0]?.reason ?? new Date(outputs[0]!.maxTime!).toISOString();
}

/** A column's values as DuckDB reads them, and the reasons of the dead letters. */
async function column(type: string, values: unknown[], time?: Time, undeclared?: 'infer') {
  const { files, deadLetters } = await processRecords(
    {
      decode: 'json',
      time,
      sink: { format: 'parquet', schema: { v: type }, timezone, undeclared },
    },
    values.map((v) => JSON.stringify({ v })),
  );
  const stored = files[0] ? (await columnsOf(files[0].bytes)).v!.slice(1) : [];
  return { stored, reasons: deadLetters.map(({ reason }) => reason) };
}

// prettier-ignore
const FORMS = {
  '2024-05-13 01:05:00': [
    '2024/05/13 09:05:00', '2024-05-13 09:05:00', '2024.05.13 09:05', '2024-5-13 9:05',
    'May 13, 2024 9:05 AM', 'May 13th, 2024 at 9:05\u202Fam', '13-MAY-2024 09:05:00',
    'Mon, 13 May 2024 01:05:00 GMT', 'Mon, 13 May 2024 09:05:00 +0800', '2024-05-13 01:05:00 UTC',
    'Mon May 13 01:05:00 UTC 2024', 'Monday, May 13, 2024 09:05', '13/May/2024:06:35:00 +0530',
    'Mon May 13 2024 09:05:00 GMT+0800 (China Standard Time)', '2024-05-13 09:05:00 +0800 CST',
    '2024-05-13T09:05+08:00[Asia/Shanghai]', '2024-05-13t01:05z', ' 2024-05-13T01:05:00Z\n',
    '20240513T010500Z', '2024年5月13日 9时05分00秒', '2024年05月13日 上午9:05', '2024/5/12 8:05 PM -05:00',
    '1715562300000', ' 1715562300000 ', 1715562300000,
  ],
  '2024-05-12 16:00:00': ['13 May 2024', '2024-05-13', '2024年5月13日', '2024/05/13 12:00 AM'],
  '2024-09-01 04:00:00': ['1 Sept 2024 12:00 PM', 'September 1, 2024 12:00'],
};

// prettier-ignore
const NEVER_GUESSED = [
  '01/02/2024', '13/05/2024', '24-05-13', '13-May-24', '2024-05-13 09:05:00 CST', '2024/02/30',
  'Tue, 13 May 2024 01:05:00 GMT', '2024-05-13-09', '2024-05-13 13:05 AM', '2024/05-13', 'May 2024',
  '20240501', 20240501, '20240501120000', 20240501120000, '202405011200', 202405011200,
];

t.test('the time field and a timestamp column read the same forms', async (t) => {
  for (const [utc, values] of Object.entries(FORMS)) {
    for (const value of values) {
      t.equal(await fieldTime(value), `${utc.replace(' ', 'T')}.000Z`, String(value));
    }
    for (const undeclared of [undefined, 'infer'] as const) {
      t.strictSame(await column('timestamp', values, undefined, undeclared), {
        stored: values.map(() => `${utc}+00`),
        reasons: [],
      });
    }
  }
});

t.test('what could be read in two ways is not read', async (t) => {
  for (const value of NEVER_GUESSED) t.match(await fieldTime(value), /time\.pattern|its unit/);
  for (const type of ['timestamp', 'date']) {
    t.match(await column(type, NEVER_GUESSED), {
      reasons: NEVER_GUESSED.map(() => /time\.pattern/),
    });
  }
  for (const value of [20240501, 20240501120000, 2024050112, '2024050112', ' 2024050112']) {
    t.match(await fieldTime(value, { unit: 's' }), /could be a date.*time\.pattern/);
  }
  const counts = [20240501, '20240501', 1714564800, '1714564800.5', 2000000000, 2024050112, '-1'];
  t.strictSame((await column('timestamp(s)', counts)).stored, [
    '2024-05-01 12:00:00+00',
    '2024-05-01 12:00:00.5+00',
    '2033-05-18 03:33:20+00',
    '2034-02-20 12:08:32+00',
    '1969-12-31 23:59:59+00',
  ]);
  t.strictSame((await column('timestamp(ms)', [20240501120000, '202405011200'])).stored, []);
  t.match(await column('timestamp', ['1714564800']), { reasons: [/need a unit/] });
});

t.test('a column loses nothing of a time', async (t) => {
  const fine = ['2024/05/01 20:00:00,123456', '1 May 2024 20:00:00.1234567', '0001/1/1'];
  t.match(await column('timestamp', fine), {
    stored: ['2024-05-01 12:00:00.123456+00', /^0001-12-31 \(BC\) 15:54:17/],
    reasons: [/to the microsecond/],
  });
  const cases: [type: string, good: Record<string, string>, bad: string[]][] = [
    [
      'timestamp(ns)',
      { '2024/05/01 20:00:00.123456789': '2024-05-01 12:00:00.123456789+00' },
      ['2024/05/01 20:00:00.1234567891', '2016-12-31 23:59:60', '1/Jan/1600'],
    ],
    ['local-timestamp', { 'May 1, 2024 8:00 PM': '2024-05-01 20:00:00' }, ['2024/05/01 20:00 UTC']],
    ['date', { '13 May 2024': '2024-05-13', '2024/5/1 0:00': '2024-05-01' }, ['2024/05/01 12:00']],
    ['time', { '9:05': '09:05:00', '12:00:00,5 AM': '00:00:00.5' }, ['24:00', '9:05:00.1234567']],
  ];
  for (const [type, good, bad] of cases) {
    const { stored } = await column(type, [...bad, ...Object.keys(good)]);
    t.strictSame(stored, Object.values(good), type);
  }
});

t.test('times are found anywhere in a row, and its other values stay', async (t) => {
  const schema = { a: 'date', n: 'string', list: [{ on: 'date' }], map: { '*': 'time' } };
  const { files } = await processRecords(
    {
      decode: 'json',
      time: { timezone },
      transforms: [{ set: { a: '2024/1/2' } }],
      sink: { format: 'parquet', schema },
    },
    ['{"list":[{"on":"2024\\/1\\/3"},\n{"on":"2024-01-04"}],"n":"2024/1/2","map":{"k":"1:02"}}'],
  );
  t.strictSame(
    Object.values(await columnsOf(files[0]!.bytes)).map(([, value]) => value),
    ['2024-01-02', '2024/1/2', "[{'on': 2024-01-03}, {'on': 2024-01-04}]", "{k='01:02:00'}"],
  );
});

t.test('a pattern reads the rest, in the field and in columns', async (t) => {
  const cases: [pattern: string, value: unknown][] = [
    ['dd/MM/yyyy HH:mm', '01/02/2024 20:00'],
    ['MM/dd/yy hh:mm a', '2/1/24 8:00 pm'],
    ['dd/MMM/yyyy:HH:mm:ss Z', '01/Feb/2024:13:00:00 +0100'],
    ["EEE MMM dd HH:mm:ss 'CST' yyyy", 'Thu Feb 01 20:00:00 CST 2024'],
    ['yyyyMMddHHmmssSSS', '20240201200000000'],
    ['yyyyMMddHH', 2024020120],
    ['dd.MM.yyyy[ HH:mm[:ss]]', '01.02.2024 20:00'],
    ["ddMMyyyy'T'HHmm'Z'", '01022024T1200Z'],
    ['dd/MM/yyyy', 1706788800000],
  ];
  for (const [pattern, value] of cases) {
    t.equal(await fieldTime(value, { pattern }), '2024-02-01T12:00:00.000Z', pattern);
    const { stored } = await column('timestamp', [value], { pattern });
    t.strictSame(stored, ['2024-02-01 12:00:00+00'], pattern);
  }
  t.match(await fieldTime(202413011200, { pattern: 'yyyyMMddHHmm' }), /not a time/);
  const pattern = ['HHmmss', 'yyyyMMdd'];
  t.strictSame((await column('date', [20240501], { pattern })).stored, ['2024-05-01']);
  t.strictSame((await column('time', ['090500'], { pattern })).stored, ['09:05:00']);
});

t.test('a pattern is checked at start', async (t) => {
  const refused = {
    'YYYY-MM-dd': /week-based/,
    'yyyy-mm-dd': /mm is the minute/,
    'yyyy-MM-dd HH:MM': /Write mm/,
    'yyyy-MM-dd hh:mm': /AM or PM/,
    '%Y-%m-%d': /not %Y/,
    'MMM dd HH:mm:ss': /needs a year/,
    'HH:mm': /needs a year/,
    'yyyy-MM-ddTHH': /T is not one of/,
    'dd/MM/yyyy[': /no partner/,
    'yyyy-dd-MM': /ISO 8601/,
  };
  for (const [pattern, why] of Object.entries(refused)) {
    t.match(timeSettings.safeParse({ field: 't', pattern }).error?.message, why, pattern);
  }
  t.match(timeSettings.safeParse({ unit: 's' }).error?.message, /is required/);
});
