// What Google's Protobuf and Apache Avro write, of every type, pyarrow reads back equal from Parquet.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { openSink } from '../formats/parquet-sink.js';
import { temporaryDirectory } from '../support/daemon.js';
import type { Settings } from '../support/process.js';
import { pythonWith, READER_PACKAGES } from '../support/python.js';

// The first run installs the libraries.
t.setTimeout(180_000);

const WRITER_PACKAGES = ['avro==1.12.2', 'grpcio-tools==1.86.1', 'protobuf==7.37.1'];

const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const run = async (packages: string[], script: string, ...rest: string[]) =>
  (await promisify(execFile)(await pythonWith(packages), [pathOf(script), ...rest])).stdout;

const [protos, folder] = [pathOf('../support/protobuf'), temporaryDirectory(t)];
await run(WRITER_PACKAGES, 'decoders.py', protos, folder);

const cases: [Settings, Record<string, string>][] = [
  [
    { decode: 'protobuf', protobuf: { schema: join(protos, 'shop/every.proto') } },
    { s32: 'int32', u32: 'int64', u64: 'decimal128(20, 0)', at: 'timestamp[ns, tz=UTC]' },
  ],
  [
    { decode: 'avro', avro: { schema: join(folder, 'every.avsc') } },
    { single: 'float', price: 'decimal128(38, 4)', at_ms: 'timestamp[us, tz=UTC]' },
  ],
];

for (const [settings, types] of cases) {
  t.test(settings.decode!, async (t) => {
    const stem = join(folder, settings.decode!);
    const lines = readFileSync(`${stem}.hex`, 'utf8').split('\n');
    const values = lines.map((line) => Buffer.from(line, 'hex'));
    const sink = await openSink(settings);
    // The first goes by way of JSON, and the second straight into columns. The last is wrong.
    for (const chunk of [values, values, values.toReversed()]) await sink.checkpoint(chunk);
    t.same(sink.reasons, []);

    const paths = sink.files.map((_, index) => `${stem}-${index}.parquet`);
    paths.forEach((path, index) => writeFileSync(path, sink.files[index]!));
    const printed = await run(
      READER_PACKAGES,
      'decoders-readback.py',
      `${stem}.expected`,
      ...paths,
    );
    const results = JSON.parse(printed) as { types: object; differences: object }[];
    for (const result of results.slice(0, 2)) {
      t.strictSame(result.differences, {});
      t.has(result.types, types);
    }
    t.hasProp(results[2]!.differences, 'i64', 'the check can fail');
  });
}
