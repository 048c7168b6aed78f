// Expressions against the modules that they replace, with no broker or store:
// npx tsx bench/expressions.ts [pattern]
import { Random } from '../test/chaos/random.js';
import { buildBatch } from '../test/support/batches.js';
import { NOW, openPipeline, type Settings } from '../test/support/process.js';
import { processWhole } from '../src/worker/whole-chunk.js';

const RECORDS = 2000;
const WARM_ROUNDS = 15;
const ROUNDS = 25;

/** An expression for each new field, and the same in JavaScript on the value `v`. */
const KINDS: Record<string, [expr: string, code: string][]> = {
  product: [['price * qty', 'v.price * v.qty']],
  rounding: [['round(price * 1.19 / qty, 2)', 'Number(((v.price * 1.19) / v.qty).toFixed(2))']],
  quotient: [['price / qty', 'v.price / v.qty']],
  '64 bits': [['id + 1', 'v.id + 1n']],
  text: [["upper(coalesce(ref, 'none'))", "(v.ref ?? 'none').toUpperCase()"]],
  concat: [["concat(country, '-', left(session, 8))", '`${v.country}-${v.session.slice(0, 8)}`']],
  case: [
    [
      "case when price > 1000 then 'big' when qty > 5 then 'many' else 'small' end",
      "v.price > 1000 ? 'big' : v.qty > 5 ? 'many' : 'small'",
    ],
  ],
  matches: [[String.raw`url matches '/item/\d+'`, String.raw`/\/item\/\d+/.test(v.url)`]],
  regexp_extract: [
    [
      String.raw`regexp_extract(url, '/item/(\d+)', 1)`,
      String.raw`/\/item\/(\d+)/.exec(v.url)?.[1]`,
    ],
  ],
  regexp_replace: [
    [String.raw`regexp_replace(note, '\s+', '_')`, String.raw`v.note.replace(/\s+/g, '_')`],
  ],
  parse_url: [["parse_url(url, 'QUERY', 'q')", "new URL(v.url).searchParams.get('q')"]],
  date_format: [["date_format(ts, 'yyyy-MM-dd')", 'new Date(v.ts).toISOString().slice(0, 10)']],
  to_timestamp: [['to_timestamp(ts)', 'new Date(v.ts).toISOString()']],
  unix_timestamp: [['unix_timestamp(at)', 'Math.floor(Date.parse(v.at) / 1000)']],
  hour: [['hour(ts)', 'new Date(v.ts).getUTCHours()']],
  'long formula': [
    [
      '(price * qty - price / 10) * 1.19 + qty * 0.35 + user_id % 100',
      '(v.price * v.qty - v.price / 10) * 1.19 + v.qty * 0.35 + (v.user_id % 100)',
    ],
  ],
};
const plain = Object.entries(KINDS).filter(([kind]) => kind !== '64 bits');
KINDS['fifteen fields'] = plain.flatMap(([, fields]) => fields);
KINDS['five fields'] = ['product', 'rounding', 'text', 'concat', 'case'].flatMap(
  (kind) => KINDS[kind]!,
);

const random = new Random(1);
const word = () => random.between(0, 2 ** 28).toString(36);
const words = (count: number) => Array.from({ length: count }, word);

function eventOf(number: number, firstId: bigint) {
  const ts = NOW + number * 3;
  const rest = JSON.stringify({
    ...{ ts, at: new Date(ts), user_id: random.between(0, 5e7), country: word().slice(0, 2) },
    ...{ price: random.between(1, 200_000) / 100, qty: random.between(1, 20) },
    ...{ session: words(5).join(''), ref: number % 3 ? word() : null, note: words(8).join(' ') },
    url: `https://shop.example.com/item/${random.between(0, 1e6)}?q=${word()}`,
  });
  return `{"id":${firstId + BigInt(number)},${rest.slice(1)}`;
}

const batchFrom = (firstId: bigint) =>
  buildBatch(Array.from({ length: RECORDS }, (_, number) => eventOf(number, firstId)));
// A module pays for a bigint whether it reads it or not.
const [usual, withLongIds] = [batchFrom(7n ** 11n), batchFrom(2n ** 60n)];

/** Gives a function that takes the records once, and returns the ns of CPU for each. */
async function timerOf(bytes: Buffer, settings: Settings) {
  const { processor } = await openPipeline({
    decode: 'json',
    sink: { format: 'jsonl' },
    ...settings,
  });
  return async () => {
    const before = process.cpuUsage();
    const outputs = await processWhole(processor, { topic: 't', partition: 0, now: NOW, bytes });
    const { user, system } = process.cpuUsage(before);
    if (outputs.some(({ counts }) => counts.written < counts.read))
      throw new Error('Records failed');
    return (1000 * (user + system)) / RECORDS;
  };
}

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1]!;

for (const [kind, fields] of Object.entries(KINDS)) {
  if (!new RegExp(process.argv[2] ?? '').test(kind)) continue;
  const set = Object.fromEntries(fields.map(([expr], at) => [`out${at}`, { expr }]));
  const body = fields.map(([, code], at) => `v.out${at} = ${code};`).join(' ');
  const code = `export default (record) => { const v = record.value; ${body} return record; };`;
  const bytes = kind === '64 bits' ? withLongIds : usual;
  const expression = await timerOf(bytes, { transforms: [{ set }] });
  const module = await timerOf(bytes, {
    transforms: [{ module: 'm.js' }],
    files: { 'm.js': code },
  });
  // They take turns, so that a busy machine slows both.
  const rounds: [number, number][] = [];
  while (rounds.length < WARM_ROUNDS + ROUNDS) rounds.push([await expression(), await module()]);
  const warm = rounds.slice(WARM_ROUNDS);
  const [own, other] = [0, 1].map((side) => Math.round(median(warm.map((pair) => pair[side]!))));
  const ratio = median(warm.map(([a, b]) => b / a)).toFixed(2);
  console.log(`${kind}: ${ratio} times as fast, ${own} ns a record against ${other}`);
}
