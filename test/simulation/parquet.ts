// Seeds whose sink is Parquet: real encoders, on rows whose fields each daemon makes another type of.
import { parquetReadObjects } from 'hyparquet';
import { output } from '../../src/formats/parquet/format.js';
import type { Random } from '../chaos/random.js';
import { openParquetWorker } from '../support/parquet-worker.js';
import { bufferOf } from '../support/schema-checker.js';

const VALUES = [3, 2.5, 'x', true, [1], [2.5], { k: 1 }, { k: 'x' }, { k: 1, m: [true] }];
const NAMES = ['a', 'b', 'c'];

export const GROUP_BYTES = [100, 600, 1e6];
export const WORKERS = new Map<number, Awaited<ReturnType<typeof openParquetWorker>>>();
for (const bytes of GROUP_BYTES) {
  WORKERS.set(bytes, await openParquetWorker({ rowGroupSize: `${bytes}B` }));
}

// An `import()` takes real time, which the virtual clock would not wait for.
const shapeReader = await output.binaryFiles!.openShapeReader();
output.binaryFiles!.openShapeReader = async () => shapeReader;

/** One daemon's transform. Each field has its usual value, and now and then another. */
export function driftingFields(dice: Random) {
  const usual = NAMES.map((name) => [name, dice.pick(VALUES)] as const);
  return () => {
    const present = dice.shuffled(usual).filter(() => dice.next() < 0.4);
    const fields = Object.fromEntries(
      present.map(([name, value]) => [name, dice.next() < 0.15 ? dice.pick(VALUES) : value]),
    );
    return { ...fields, sent: JSON.stringify(fields) };
  };
}

/** The `line` of each row or dead letter. It throws if a value is not the one that was sent. */
export async function linesIn(key: string, bytes: Buffer): Promise<string[]> {
  if (!key.endsWith('.parquet')) {
    const letters = bytes.toString().trimEnd().split('\n');
    return letters.map((letter) => JSON.parse(JSON.parse(letter).value).line);
  }
  const rows = await parquetReadObjects({ file: bufferOf(bytes) });
  for (const row of rows) {
    const sent = JSON.parse(row.sent);
    const wrong = NAMES.find((name) => !isAlike(row[name], sent[name]));
    if (wrong) throw new Error(`${wrong} of ${row.sent} was altered`);
  }
  return rows.map(({ line }) => line);
}

/** A string column holds any value as its JSON text. */
function isAlike(read: unknown, sent: unknown): boolean {
  if (read == null || sent == null) return read == sent;
  if (typeof read === 'string' && typeof sent !== 'string') return read === JSON.stringify(sent);
  if (typeof read === 'bigint') return Number(read) === sent;
  if (typeof read !== 'object' || typeof sent !== 'object') return read === sent;
  return Object.keys({ ...read, ...sent }).every((name) => isAlike(read[name], sent[name]));
}
