// Three tables in PostgreSQL, random changes to them, and their rows as the engines print them.
import type { Random } from '../chaos/random.js';
import { until } from '../support/daemon.js';
import type { Row } from '../support/iceberg/engines.js';
import type { startPostgres } from '../support/postgres.js';
import { PATIENCE_MS } from './daemons.js';

type Postgres = Awaited<ReturnType<typeof startPostgres>>;

export const KEYS = 400;
const TRANSACTIONS = 150;

export const TABLES = ['public.customers', 'public.items', 'sales.notes'];

export const CREATE = `
  CREATE TABLE customers (
    id int PRIMARY KEY, name text, visits int, balance numeric(12,2), ratio numeric, born date,
    seen timestamptz, joined timestamp, opens time, is_open bool, score float8, tags text[],
    token uuid, photo bytea, bio text, spare text);
  ALTER TABLE customers ALTER photo SET STORAGE EXTERNAL, ALTER bio SET STORAGE EXTERNAL;
  CREATE TABLE items (
    order_id bigint, line smallint, sku text NOT NULL, price numeric(10,2), made date,
    PRIMARY KEY (order_id, line));
  CREATE SCHEMA sales;
  CREATE TABLE sales.notes (code text PRIMARY KEY, title text, body text);
  ALTER TABLE sales.notes ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;`;

/** One for each round, as far as they go. Rows that they leave alone need no new value. */
export const ALTERATIONS = [
  'ALTER TABLE customers ADD level int',
  'ALTER TABLE customers ALTER visits TYPE bigint',
  'TRUNCATE items',
  'ALTER TABLE sales.notes ADD due date, ADD cost numeric(30,4)',
  'ALTER TABLE customers DROP spare, ALTER balance TYPE numeric(20,2)',
];

export interface Changing {
  name: string;
  key: () => object;
  columns: object;
  /** What an update must set too if it changes the key. */
  withKey?: object;
}

/** Random values, as SQL. */
export function valuesOf(random: Random) {
  const n = (below: number) => random.between(0, below);
  const maybe = (sql: string) => (n(8) === 0 ? 'NULL' : sql);
  const word = () => `'${random.pick(['otter', '鹭', "o''k", 'a"b\\c', ''])}${n(1000)}'`;
  const long = () => `repeat(md5('${n(1e6)}'), ${random.pick([1, 100])})`;
  const money = () => `${n(2e6) - 1e6}.${n(100)}`;
  const day = () => `date '1950-01-01' + ${n(40_000)}`;
  const moment = () => `timestamp '1960-01-01' + interval '${n(2e9)}.${n(1e6)} seconds'`;
  return { n, maybe, word, long, money, day, moment };
}

/** `round` is the number of alterations that have been made. */
export function changingTables(random: Random, round: number): Changing[] {
  const { n, maybe, word, long, money, day, moment } = valuesOf(random);
  return [
    {
      name: 'customers',
      key: () => ({ id: n(KEYS) }),
      columns: {
        name: maybe(word()),
        visits: maybe(round > 1 ? `${2 ** 40 + n(100)}` : `${n(100)}`),
        balance: maybe(round > 4 ? `${money()} * 1e11` : money()),
        ratio: maybe(`${n(1e9)}${n(1e9)}.${n(1e5)}`),
        born: maybe(day()),
        seen: maybe(moment()),
        joined: maybe(moment()),
        opens: maybe(`(${moment()})::time`),
        is_open: maybe(`${n(2) === 0}`),
        score: maybe(`${random.next()}`),
        tags: maybe(`ARRAY[${word()}, ${maybe(word())}]`),
        token: maybe(`md5('${n(1e6)}')::uuid`),
        photo: maybe(`decode(${long()} || ${long()}, 'hex')`),
        bio: maybe(long()),
        ...(round > 0 && { level: maybe(`${n(9)}`) }),
        ...(round < 5 && { spare: word() }),
      },
      // A new key with an unchanged large value needs REPLICA IDENTITY FULL.
      withKey: { photo: 'NULL', bio: word() },
    },
    {
      name: 'items',
      key: () => ({ order_id: 2n ** 60n + BigInt(n(KEYS / 4)), line: n(4) }),
      columns: { sku: word(), price: maybe(money()), made: maybe(day()) },
    },
    {
      name: 'sales.notes',
      key: () => ({ code: `'n${n(KEYS)}'` }),
      columns: {
        title: maybe(word()),
        body: maybe(long()),
        ...(round > 3 && { due: maybe(day()), cost: maybe(`${money()} * 1e15`) }),
      },
    },
  ];
}

function randomStatement(random: Random, tables: Changing[]) {
  const { name, key, columns, withKey } = random.pick(tables);
  const pairs = (some: [string, unknown][]) => some.map((pair) => pair.join(' = '));
  const where = `WHERE ${pairs(Object.entries(key())).join(' AND ')}`;
  const choice = random.between(0, 20);
  if (choice < 7) {
    const row = { ...key(), ...columns };
    const values = `(${Object.keys(row).join()}) VALUES (${Object.values(row).join()})`;
    return `INSERT INTO ${name} ${values} ON CONFLICT DO NOTHING;`;
  }
  if (choice < 10) return `DELETE FROM ${name} ${where};`;
  const edits =
    choice === 10
      ? Object.entries({ ...key(), ...withKey })
      : random.shuffled(Object.entries(columns)).slice(0, 2);
  return `UPDATE ${name} SET ${pairs(edits).join()} ${where};`;
}

/** With several sessions, transactions commit in another order than they began. */
export function changeAtRandom(
  { session }: Postgres,
  random: Random,
  tables: () => Changing[],
  sessions = 2,
) {
  const transaction = () => {
    const some = Array.from({ length: random.between(1, 8) }, () =>
      randomStatement(random, tables()),
    );
    const end = random.between(0, 20) === 0 ? 'ROLLBACK' : 'COMMIT';
    return `BEGIN; ${some.join('\n')} SELECT pg_sleep(0.03); ${end};`;
  };
  const script = () => Array.from({ length: TRANSACTIONS }, transaction).join('\n');
  return Promise.all(Array.from({ length: sessions }, () => session(script())));
}

/** Waits until `reader` has sent all so far. It says so only after a later change, the `nudge`. */
export async function untilSent({ sql }: Postgres, reader: string, nudge: string) {
  const lsn = sql('SELECT pg_current_wal_lsn()');
  const isSent = `SELECT confirmed_flush_lsn >= '${lsn}' FROM pg_replication_slots`;
  await until(reader, () => sql(nudge) && sql(isSent) === 't', PATIENCE_MS);
}

const FORMS: Record<string, (column: string) => string> = {
  bool: (column) => column,
  float8: (column) => column,
  _text: (column) => column,
  // Debezium strips the trailing zeros of a numeric that has no scale.
  variable: (column) => `trim_scale(${column})::text`,
  bytea: (column) => `replace(encode(${column}, 'base64'), E'\\n', '')`,
  time: (column) => `to_char(${column}, 'HH24:MI:SS.US')`,
  timestamp: (column) => `to_char(${column}, 'YYYY-MM-DD"T"HH24:MI:SS.US')`,
  timestamptz: (column) => `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`,
};

export function rowsOf({ sql }: Postgres, table: string) {
  const types = sql(
    `SELECT column_name,
       CASE WHEN udt_name = 'numeric' AND numeric_scale IS NULL THEN 'variable' ELSE udt_name END
     FROM information_schema.columns WHERE table_schema || '.' || table_name = '${table}'
     ORDER BY ordinal_position`,
  )
    .split('\n')
    .map((line) => line.split('|') as [string, string]);
  const list = types.map(([name, type]) => `${FORMS[type]?.(name) ?? `${name}::text`} AS ${name}`);
  const text = sql(
    `SELECT coalesce(json_agg(t), '[]') FROM (SELECT ${list.join()} FROM ${table}) t`,
  );
  return { columns: types.map(([name]) => name), rows: JSON.parse(text) as Row[] };
}

/** The rows that only one side has, each as often as it has it more. */
export function differences(columns: string[], expected: Row[], found: Row[]) {
  const surplus = new Map<string, number>();
  const count = (row: Row, by: number) => {
    const text = JSON.stringify(columns.map((name) => row[name] ?? null));
    surplus.set(text, (surplus.get(text) ?? 0) + by);
  };
  for (const row of expected) count(row, -1);
  for (const row of found) count(row, 1);
  return [...surplus].flatMap(([text, more]) =>
    more === 0
      ? []
      : [`${more > 0 ? 'extra' : 'missing'} ${text.replace(/([\w+/]{40})[\w+/]+/g, '$1…')}`],
  );
}
