import { createHash } from 'node:crypto';
import { inflateRawSync, type InflateRaw } from 'node:zlib';
import t from 'tap';
import zstd from 'zstd-napi/binding.js';
import { KiB, MiB } from '../../src/base/units.js';
import { linesOf } from '../support/daemon.js';
import { queryParquet } from '../support/parquet.js';
import { commitsOf, hasRead, mapValues, metric, Site } from './site.js';

const TARGET = 512 * KiB;
const BATCHES = 60;
const BATCH_RECORDS = 600;
const GZIP_HEADER_BYTES = 10;
const GZIP_TRAILER_BYTES = 8;

const values = Array.from({ length: BATCHES * BATCH_RECORDS }, (_, id) => {
  const token = createHash('sha512').update(`${id}`).digest('hex');
  return JSON.stringify({ id, token, note: 'the same words in every record' });
});

/** Reads as far as the first member goes, as some readers do, and fails if there is more. */
function onlyGzipMember(bytes: Buffer) {
  const inflated: unknown = inflateRawSync(bytes.subarray(GZIP_HEADER_BYTES), { info: true });
  const { buffer, engine } = inflated as { buffer: Buffer; engine: InflateRaw };
  if (GZIP_HEADER_BYTES + engine.bytesWritten + GZIP_TRAILER_BYTES === bytes.length) return buffer;
  throw new Error('there is more after the first member');
}

function onlyZstdFrame(bytes: Buffer) {
  if (zstd.findFrameCompressedSize(bytes) !== bytes.length) throw new Error('more than one frame');
  const text = Buffer.alloc(zstd.getFrameContentSize(bytes)!);
  zstd.decompress(text, bytes);
  return text;
}

const FORMATS = {
  gzip: { sink: { compression: 'gzip' }, read: (bytes) => linesOf([onlyGzipMember(bytes)]) },
  zstd: { sink: { compression: 'zstd' }, read: (bytes) => linesOf([onlyZstdFrame(bytes)]) },
  parquet: {
    sink: { format: 'parquet', schema: { id: 'long', token: 'string', note: 'string' } },
    read: async (bytes) => {
      const rows = await queryParquet(
        bytes,
        'SELECT id::INT, token, note FROM read_parquet($file)',
      );
      return rows.getRowsJS().map(([id, token, note]) => JSON.stringify({ id, token, note }));
    },
  },
};

const site = await Site.start(t);
await site.kafka.createTopic('events');
// The mock holds an empty fetch for its whole wait, even if records come meanwhile.
const kafka = { topics: ['events'], fetch: 'librdkafka', properties: { 'fetch.wait.max.ms': 20 } };
const daemon = site.run(
  mapValues(FORMATS, ({ sink }) => ({
    kafka,
    decode: 'json',
    checkpoint: '1h',
    sink: { path: 'all', roll: { size: `${TARGET / MiB}MiB` }, ...sink },
  })),
);

await t.test('a file that is full waits for the checkpoint', async (t) => {
  // The mock keeps little, so each batch is read before the next is sent.
  for (let sent = 0; sent < values.length; sent += BATCH_RECORDS) {
    await site.kafka.produce('events', values.slice(sent, sent + BATCH_RECORDS));
    for (const name of Object.keys(FORMATS)) await hasRead(daemon, name, sent + BATCH_RECORDS);
  }
  t.equal(await metric(daemon, 'files_total'), 0);
  t.equal(await daemon.end(), 0);
});

for (const [name, { read }] of Object.entries(FORMATS)) {
  await t.test(
    `${name} files are whole, near their target size, and say why they ended`,
    async (t) => {
      const files = [...site.files(name).values()];
      const lines = (await Promise.all(files.map(read))).flat();
      t.ok(lines.join() === values.join(), 'every record, once and in order');

      // The first file of a sealed format is cut on a guess at how well it will compress.
      const sizes = files.slice(1, -1).map(({ length }) => length / TARGET);
      t.ok(sizes.length >= 2 && sizes.every((size) => size > 0.7 && size < 1.4), sizes.join());
      const [{ rolled }] = commitsOf(daemon, name);
      t.equal(rolled.size + (rolled.close ?? 0), files.length);
      t.ok(rolled.size >= files.length - 1);
    },
  );
}
