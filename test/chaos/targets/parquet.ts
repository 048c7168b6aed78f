// A Parquet sink whose daemons keep meeting new fields, and do not agree on their types.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { parquetReadObjects } from 'hyparquet';
import { bufferOf, SchemaChecker } from '../../support/schema-checker.js';
import type { BucketView, Contents } from '../auditor.js';

/** Every 3 s there is a new field. Each process gives it a type of its own, and seldom a wider one. */
const DRIFT = `
const VALUES = [3, 2.5, 'x', [1], { k: 1 }];
const turn = Math.floor(Math.random() * VALUES.length);
export default ({ value, offset }) => {
  const row = { line: String(value) };
  if (offset % 100 > 0) return { value: row };
  const age = Math.floor(Date.now() / 3000);
  row['f' + (age % 500)] = offset % 20_000 === 0 ? 'wide' : VALUES[(turn + age) % VALUES.length];
  return { value: row };
};
`;

export function driftingParquet(directory: string, view: BucketView) {
  writeFileSync(join(directory, 'drift.js'), DRIFT);
  const faults: string[] = [];
  const checker = new SchemaChecker((fault) => faults.push(fault));
  let deadLetters = 0;
  let schema: Buffer | undefined;

  async function linesIn(key: string): Promise<string[]> {
    const bytes = await buffer(view.read(key));
    if (key.endsWith('.parquet')) {
      checker.check(key, bytes, schema);
      const rows = await parquetReadObjects({ file: bufferOf(bytes), columns: ['line'] });
      return rows.map(({ line }) => line);
    }
    const letters = bytes.toString().trimEnd().split('\n');
    deadLetters += letters.length;
    return letters.map((letter) => JSON.parse(letter).value);
  }

  const contents: Contents = {
    holdsRecords: (key) => /(^|\/)part-[^/]+$/.test(key),
    async beforeReading() {
      const keys = (await view.objects()).map(([key]) => key);
      const [newest] = keys.filter((key) => key.includes('_penstock/schema/')).sort();
      schema = newest === undefined ? undefined : await buffer(view.read(newest));
    },
    async *read(key) {
      yield Buffer.from(`${(await linesIn(key)).join('\n')}\n`);
    },
  };
  const findings = () => ({
    faults: faults.slice(0, 5),
    summary:
      `${checker.fields} fields in ${JSON.parse(String(schema ?? '{}')).number} versions of the schema, ` +
      `${faults.length} at odds with it or another file; ${deadLetters} dead letters`,
  });
  return {
    pipeline: { transforms: [{ module: './drift.js' }] },
    sink: { format: 'parquet', rowGroupSize: '64KiB' },
    contents,
    findings,
  };
}
