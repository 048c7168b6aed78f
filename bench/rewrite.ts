// The CPU that merging a table's files takes, with no store or disk: npx tsx bench/rewrite.ts
import { columnsOf } from '../src/formats/iceberg/types.js';
import { openMerge } from '../src/formats/iceberg/rewrite.js';
import { sourceOfBytes } from '../src/formats/parquet/read/file.js';
import { Random } from '../test/chaos/random.js';
import { buildFile, NO_TERMS, schemaOf } from '../test/support/table-files.js';

const ROUNDS = 5;
const random = new Random(1);
const merge = await openMerge({ groupBytes: 24 * 2 ** 20 }, { compression: 'zstd', level: 1 });

const schemaWith = (price: string) =>
  schemaOf({
    ...{ id: 'long', at: 'timestamptz', kind: 'string', trace: 'string', text: 'string', price },
    ...{ user: { id: 'long', country: 'string' }, tags: ['string'] },
    ...{ _topic: 'string', _topic_partition: 'int', _offset: 'long' },
  });

const word = (kinds: number) => (random.between(0, kinds) * 7919).toString(36);
const words = (count: number, kinds: number) => Array.from({ length: count }, () => word(kinds));
const rowOf = (_: unknown, id: number) => ({
  ...{ id, at: new Date(1.8e12 + id * 7), kind: word(8), price: random.between(0, 10_000) },
  ...{
    trace: words(4, 2 ** 28).join(''),
    text: words(16, 2000).join(' '),
    tags: words(id % 4, 50),
  },
  user: { id: random.between(0, 1e6), country: word(200) },
  ...{ _topic: 'events', _topic_partition: 0, _offset: id },
});

for (const [name, rows, count, price] of [
  ['copied', 50_000, 10, 'long'],
  ['decoded', 5000, 100, 'long'],
  ['decoded and widened', 50_000, 10, 'double'],
  ['of one-row files', 1, 1000, 'long'],
] as const) {
  const built = Array.from({ length: Math.min(count, 10) }, () =>
    buildFile(schemaWith('long'), Array.from({ length: rows }, rowOf)),
  );
  const inputs = Array.from({ length: count }, (_, at) => built[at % built.length]!.bytes);
  const files = inputs.map(({ length }) => ({ path: name, size: length, records: rows }));
  const columns = JSON.stringify(columnsOf(schemaWith(price)));
  const bytes = Buffer.concat(inputs);
  const micros = Array.from({ length: ROUNDS }, () => {
    const before = process.cpuUsage();
    merge({ ...NO_TERMS, columns, files, deletes: [] }, sourceOfBytes(bytes), () => {});
    const { user, system } = process.cpuUsage(before);
    return user + system;
  }).sort((a, b) => a - b);
  const each = (total: number) => Math.round(total / (rows * count));
  console.log(`${each(1000 * micros[ROUNDS >> 1]!)} ns a row ${name}, of ${each(bytes.length)} B`);
}
