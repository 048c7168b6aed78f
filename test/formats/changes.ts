// What the tests of the formats of changes share.
import type { Test } from 'tap';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { memberOf, type StructType, typeName } from '../../src/formats/columns/types.js';
import type { OutputRecord } from '../../src/formats/encoder.js';
import { output as jsonl } from '../../src/formats/jsonl/format.js';
import { Random } from '../chaos/random.js';
import { openPipeline, processRecords, type Settings } from '../support/process.js';

type Records = Exclude<Parameters<typeof processRecords>[1], Buffer>;
export interface Message {
  value: string | Buffer;
  key?: string | Buffer | null;
}

/** The types that Parquet files get for the columns of `payload.after`. */
export async function parquetColumns(settings: Settings, records: Records) {
  const { run, news } = await openPipeline({ ...settings, sink: { format: 'parquet' } });
  const { deadLetters } = await run(records);
  if (deadLetters.length > 0) throw new Error(deadLetters[0]!.reason);
  const columns = JSON.parse(news.at(-1)!.schema.columns);
  const { fields } = memberOf(memberOf(columns, 'payload'), 'after') as StructType;
  return Object.fromEntries(fields.map(({ name, type }) => [name, typeName(type)]));
}

/** What a table is told of each output, and then each dead letter's reason. */
export async function changesOf(settings: Settings, records: Records) {
  const jsonOf = (record: OutputRecord | undefined) => {
    const out = new ByteWriter();
    record?.writeJson(out);
    return out.view().toString();
  };
  const { writing } = jsonl;
  // No format writes a change as it is, so one is swapped for this.
  jsonl.writing = () => ({
    extension: '',
    open: async ({ changeOf }) => ({
      encode(record, out) {
        const change = changeOf!(record);
        const { source, operation, position, isRough, isPartial } = change;
        const told = {
          table: `${source.namespace}.${source.table}`,
          key: change.keyNames().join(),
          row: jsonOf(change.row()),
          oldKey: jsonOf(change.oldKey()),
        };
        out.text(`${JSON.stringify({ operation, position, isRough, isPartial, ...told })}\n`);
        return '';
      },
    }),
  });
  try {
    const { lines, deadLetters } = await processRecords(
      { ...settings, sink: { format: 'jsonl' } },
      records,
    );
    return [...lines.map((line) => JSON.parse(line)), ...deadLetters.map(({ reason }) => reason)];
  } finally {
    jsonl.writing = writing;
  }
}

const ODD_VALUES =
  'null true 0 -1 1.5 1e400 99999999999999999999 "" "é" "AA==" [] [null] {} {"a":1}';
/** A scalar that is a value, not a name. */
const SCALAR = /(?<=[:[,])(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)(?=[,\]}])/g;

function damaged(given: string | Buffer, random: Random) {
  const bytes = Buffer.from(given);
  if (bytes[0] === 0 || random.between(0, 3) === 0) {
    bytes[random.between(5, bytes.length)] = random.between(0, 256);
    return random.between(0, 8) === 0 ? bytes.subarray(0, random.between(0, bytes.length)) : bytes;
  }
  const text = bytes.toString();
  const { index, 0: old } = random.pick([...text.matchAll(SCALAR)]);
  return text.slice(0, index) + random.pick(ODD_VALUES.split(' ')) + text.slice(index + old.length);
}

/** No damage fails a chunk, gives a record that cannot be read again, or spoils the next. */
export async function fuzz(t: Test, settings: Settings, messages: Message[]) {
  const random = new Random(Number(process.env.FUZZ_SEED ?? 1));
  const records = Array.from({ length: Number(process.env.FUZZ_RECORDS ?? 400) }, () => {
    const { key, value } = random.pick(messages);
    const isKey = key && random.between(0, 4) === 0;
    return isKey ? { key: damaged(key, random), value } : { key, value: damaged(value, random) };
  });
  const { run } = await openPipeline({ ...settings, sink: { format: 'opencdc' } });
  const whole = await run(messages);
  const { lines, counts } = await run(records);
  t.ok(counts.written > 20 && counts.deadLetters > 20, 'some pass and some do not');
  t.same((await processRecords({ decode: 'opencdc' }, lines)).codes, []);
  t.same((await run(messages)).lines, whole.lines);
  t.ok((await changesOf(settings, records)).length > 0);
  const files = await processRecords({ ...settings, sink: { format: 'parquet' } }, records);
  t.equal(files.counts.read, records.length);
}
