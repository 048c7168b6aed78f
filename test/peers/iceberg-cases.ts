// Tables of every type and transform, the rows that they get, and filters with their right answers.
import type { Filter, Row, Value } from '../support/iceberg/engines.js';

interface Column {
  /** As `sink.schema` or Iceberg spells it. */
  type: string;
  /** Ascending, as the engines give them back. Row n has the nth. */
  values: Value[];
}

export interface TableCase {
  rows: Row[];
  columns: Record<string, Column>;
  /** By column. */
  transforms: Record<string, string>;
}

const base64 = (...parts: (number[] | Buffer)[]) =>
  Buffer.concat(parts.map((part) => Buffer.from(part))).toString('base64');
const numbers = (text: string) => text.split(' ');
const FLOAT_MAX = Math.fround(3.4028235e38);
const NINES = '9'.repeat(28);
/** Longer than any bound. */
const LONG_TEXT = '日志/é%20 '.repeat(300);
const TIMES = [
  '0001-01-01T00:00:00.000000',
  '1969-12-31T23:59:59.999999',
  '1970-01-01T00:00:00.000000',
  '2024-02-29T16:00:00.000001',
  '9999-12-31T23:59:59.999999',
];

const OWN: Record<string, Column> = {
  flag: { type: 'boolean', values: [false, false, false, true, true] },
  small: { type: 'int', values: numbers('-2147483648 -1 0 34 2147483647') },
  big: {
    type: 'long',
    values: numbers('-9223372036854775808 -1 34 9007199254740993 9223372036854775807'),
  },
  single: { type: 'float', values: [-Infinity, -FLOAT_MAX, 0, 1.5, Infinity] },
  wide: { type: 'double', values: [-Number.MAX_VALUE, -0.1, 5e-324, 1e21, Infinity] },
  cents: { type: 'decimal(9,2)', values: numbers('-9999999.84 -1.29 0.00 1.28 9999999.99') },
  money: {
    type: 'decimal(18,4)',
    values: numbers('-99999999999999.9984 -0.0001 0.0128 14.2000 99999999999999.9999'),
  },
  huge: {
    type: 'decimal(38,10)',
    values: numbers(
      `-${NINES}.9999999984 -0.0000000128 0.0000000001 922337203.6854775808 ${NINES}.9999999999`,
    ),
  },
  on_day: { type: 'date', values: TIMES.map((time) => time.slice(0, 10)) },
  instant: { type: 'timestamp', values: TIMES.map((time) => `${time}Z`) },
  wall: { type: 'local-timestamp', values: TIMES },
  words: {
    type: 'string',
    values: ['', "a/b=c 'd'", `${LONG_TEXT}a`, `${LONG_TEXT}b`, `😀${'\u{10ffff}'.repeat(70)}`],
  },
  bytes: {
    type: 'binary',
    values: [
      '',
      base64([0]),
      base64([0x7f], Buffer.alloc(99, 0xff)),
      base64([0x80, 0]),
      base64(Buffer.alloc(100, 0xff)),
    ],
  },
  'place.zip': { type: 'long', values: numbers('-7 0 150 99999 4294967296') },
};

/** Only a table that another engine made has these. */
const FOREIGN: Record<string, Column> = {
  tag: {
    type: 'uuid',
    values: ['00', '01', '7f', '80', 'ff'].map((byte) => byte.repeat(16)).map(withHyphens),
  },
  code: {
    type: 'fixed[3]',
    values: [0, 1, 0x7f, 0x80, 0xff].map((byte) => base64([byte, 0, byte])),
  },
};

const CLOCK = {
  type: 'time',
  values: [
    '00:00:00.000000',
    '00:00:00.000001',
    '08:59:37.123456',
    '16:00:00.000000',
    '23:59:59.999999',
  ],
};

function withHyphens(hex: string) {
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const isFloat = ({ type }: Column) => type === 'float' || type === 'double';
const RANKS = [0, 1, 2, 3, 4];

/** A row for each rank, one of nulls, and one of NaNs and nulls. `pair` puts two in a file. */
function rowsOf(columns: Record<string, Column>, more: (id: number) => Row): Row[] {
  const flat = Object.entries(columns).filter(([name]) => !name.includes('.'));
  return [...RANKS, 5, 6].map((id) => ({
    id: String(id),
    pair: String((id % 6) >> 1),
    ...Object.fromEntries(
      flat.map(([name, one]) => [name, one.values[id] ?? (id === 6 && isFloat(one) ? NaN : null)]),
    ),
    ...more(id),
  }));
}

const OWN_ROWS = rowsOf(OWN, (id) => ({
  place: id === 5 ? null : { zip: OWN['place.zip']!.values[id] ?? null, at: { name: '杭州' } },
  items: [[], [null], [{ sku: null, sizes: [] }], [{ sku: 'a', sizes: ['1', null] }]][id] ?? null,
  tags: [[], [null], ['', 'é']][id] ?? null,
  prices: [{}, { '': null }, { é: [], b: [NaN, -0, null] }][id] ?? null,
}));

export const OWN_SCHEMA = {
  id: 'long',
  pair: 'int',
  ...Object.fromEntries(
    Object.entries(OWN).flatMap(([name, { type }]) => (name.includes('.') ? [] : [[name, type]])),
  ),
  place: { zip: 'long', at: { name: 'string' } },
  items: [{ sku: 'string', sizes: ['int'] }],
  tags: ['string'],
  prices: { '*': ['double'] },
};

function casesOf(rows: Row[], columns: Record<string, Column>) {
  return (transform?: string, types = /./): TableCase => {
    const names = Object.keys(columns).filter((name) => types.test(columns[name]!.type));
    const transforms = Object.fromEntries(names.map((name) => [name, transform!]));
    return { rows, columns, transforms: transform ? transforms : { pair: 'identity' } };
  };
}

const own = casesOf(OWN_ROWS, OWN);

export const OWN_TABLES = {
  bounds: own(),
  identities: own('identity'),
  years: own('year', /date|timestamp/),
  months: own('month', /date|timestamp/),
  days: own('day', /date|timestamp/),
  hours: own('hour', /timestamp/),
  buckets: own('bucket[1009]', /^(?!boolean|float|double)/),
  truncations: own('truncate[16]', /int|long|decimal|string|binary/),
};

function foreignCases(columns: Record<string, Column>) {
  const nested = (id: number): Row => ({
    owner: id === 5 ? null : { name: `n${id}` },
    counts: [{}, { '-1': 'a', '2147483647': '' }][id] ?? null,
    visits: [{}, { '1969-12-31': ['1'], '2026-01-31': [] }][id] ?? null,
  });
  return casesOf(rowsOf(columns, nested), columns);
}

const foreign = foreignCases(FOREIGN);
/** Apart from the rest, since Spark cannot load a table that has one. */
const timed = foreignCases({ clock: CLOCK });

export const FOREIGN_TABLES = {
  foreign_bounds: foreign(),
  foreign_identities: foreign('identity', /uuid/),
  foreign_buckets: foreign('bucket[1009]'),
  time_bounds: timed(),
  time_identities: timed('identity'),
  time_buckets: timed('bucket[1009]'),
};

/** What PyIceberg makes a foreign table from. */
export function definitionOf({ columns, transforms }: TableCase) {
  let lastId = 0;
  const field = (name: string, type: unknown, required = false) => ({
    id: ++lastId,
    name,
    type,
    required,
  });
  const map = (key: string, value: unknown) => ({
    type: 'map',
    'key-id': ++lastId,
    key,
    'value-id': ++lastId,
    value,
    'value-required': true,
  });
  const list = { type: 'list', 'element-id': ++lastId, element: 'long', 'element-required': true };
  const fields = [
    field('id', 'long', true),
    field('pair', 'int', true),
    ...Object.entries(columns).map(([name, { type }]) => field(name, type)),
    field('owner', { type: 'struct', fields: [field('name', 'string', true)] }),
    field('counts', map('int', 'string')),
    field('visits', map('date', list)),
  ];
  const partitions = Object.entries(transforms).map(([column, transform], place) => ({
    'source-id': fields.find(({ name }) => name === column)!.id,
    'field-id': 1000 + place,
    name: transform === 'identity' ? column : `${column}_part`,
    transform,
  }));
  return { schema: { type: 'struct', fields }, spec: { 'spec-id': 0, fields: partitions } };
}

export function partitionByOf({ transforms }: TableCase) {
  return Object.entries(transforms).map(([column, transform]) => {
    const [name, width] = transform.split(/[[\]]/);
    return width ? `${name}(${width}, ${column})` : `${name}(${column})`;
  });
}

/** As a producer would write it: numbers are bare, unless JSON has no way to. */
export function jsonOf(row: Row) {
  const text = JSON.stringify(row, (_, value) => {
    if (typeof value !== 'number') return value;
    if (Math.abs(value) === FLOAT_MAX) return Math.sign(value) * 3.4028235e38;
    return Object.is(value, -0) ? '-0.0' : Number.isFinite(value) ? value : String(value);
  });
  return text.replace(/"(-?\d+(?:\.\d+)?)"(?!:)/g, '$1');
}

export interface FilterCase {
  where: Filter;
  /** Of the rows that pass. */
  ids: string[];
}

/**
 * A wrong partition value loses a row from `in`, and a wrong bound loses one from `=`.
 * @param mayAsk Whether a reader can be given this test of a value.
 */
export function filtersOf(
  { columns, transforms }: TableCase,
  mayAsk: (column: string, is: string, value: string) => boolean,
): FilterCase[] {
  const isOfBounds = 'pair' in transforms;
  return Object.keys(isOfBounds ? columns : transforms).flatMap((column) => {
    const { type, values } = columns[column]!;
    const compared = (is: 'in' | '=' | '<=' | '>=', ranks: number[]): FilterCase[] => {
      const chosen = ranks
        .map((rank) => values[rank]!)
        .filter((value) => mayAsk(column, is, String(value)));
      const passes = (rank: number) =>
        chosen.includes(values[rank]!) ||
        (is === '<=' && rank < ranks[0]!) ||
        (is === '>=' && rank > ranks[0]!);
      const isBinary = /binary|fixed/.test(type);
      const where = { column, is, values: chosen.map(String), isBinary };
      return chosen.length > 0 ? [{ where, ids: RANKS.filter(passes).map(String) }] : [];
    };
    const having = (is: 'null' | 'nan', ids: string[]) => ({ where: { column, is }, ids });
    const nulls = having('null', isFloat(columns[column]!) ? ['5'] : ['5', '6']);
    const nans = isFloat(columns[column]!) ? [having('nan', ['6'])] : [];
    if (isOfBounds) return [...RANKS.flatMap((rank) => compared('=', [rank])), nulls, ...nans];
    if (transforms[column]!.startsWith('bucket')) return compared('in', RANKS);
    // Engines differ on whether NaN is above every number.
    const above = nans.length > 0 ? nans : compared('>=', [3]);
    return [...compared('in', RANKS), ...compared('<=', [1]), ...above];
  });
}
