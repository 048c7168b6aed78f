import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gzipSync, inflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { compressFrameSync } from 'lz4-napi';
import t from 'tap';
import { ByteWriter } from '../../../src/base/bytes/byte-writer.js';
import {
  combineCrc32,
  combineCrc64,
  crc32,
  crc32c,
  crc64,
} from '../../../src/base/bytes/checksums.js';
import { decompress, type Codec } from '../../../src/kafka/batches/decompress.js';
import { deflateBlock } from '../../../src/base/bytes/deflate.js';
import { loadKernels } from '../../../src/base/bytes/native.js';
import { CODECS, compress } from '../../support/batches.js';

const system = await loadKernels('system');
const portable = await loadKernels('portable');
const FINAL_BLOCK = Buffer.from([3, 0]);

const noise = (length: number, seed = '') =>
  createHash('shake128', { outputLength: length }).update(seed).digest();

/** An unaligned view of shared memory, as a chunk is. */
function shared(bytes: Buffer) {
  const view = Buffer.from(new SharedArrayBuffer(bytes.length + 8), 3, bytes.length);
  view.set(bytes);
  return view;
}

/** From noise that cannot be compressed to one repeated byte. */
const data = fc
  .tuple(
    fc.oneof(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 700_000 })),
    fc.constantFrom(1, 50, 5000, 700_000),
    fc.string(),
  )
  .map(([length, period, seed]) => shared(Buffer.alloc(length, noise(period, seed))));

t.test('the system libraries are used where they are installed', async (t) => {
  const listed = await promisify(execFile)('/sbin/ldconfig', ['-p']).catch(() => ({ stdout: '' }));
  if (listed.stdout.includes('libisal.so.2'))
    t.match(system.names, { checksums: 'ISA-L', deflate: 'ISA-L' });
  if (listed.stdout.includes('liblz4.so.1')) t.equal(system.names.lz4, 'liblz4');

  const { stdout } = await promisify(execFile)(
    process.execPath,
    [
      '--import',
      'tsx',
      '--input-type=module',
      '--eval',
      "console.log(JSON.stringify((await import('./src/base/bytes/native.ts')).kernels.names))",
    ],
    { env: { PENSTOCK_KERNELS: 'portable' } },
  );
  t.strictSame(JSON.parse(stdout), portable.names, 'unless PENSTOCK_KERNELS says otherwise');
});

t.test('checksums have their published check values', async (t) => {
  const check = Buffer.from('123456789');
  t.strictSame(
    [crc32(check), crc32c(check), crc64(check)],
    [0xcbf43926, 0xe3069283, 0x995dc9bbdf1939fan],
  );
  const empty = Buffer.alloc(0);
  t.strictSame([crc32(empty), crc32c(empty), crc64(empty, 7n)], [0, 0, 7n]);
});

t.test('both sets of kernels give the same checksums and bytes', async (t) => {
  const property = fc.property(
    data,
    fc.bigInt(0n, 2n ** 64n - 1n),
    fc.boolean(),
    (bytes, seed, checksums) => {
      assert.equal(system.crc32(bytes), portable.crc32(bytes));
      assert.equal(system.crc32c(bytes), portable.crc32c(bytes));
      assert.equal(system.crc64(bytes, seed), portable.crc64(bytes, seed));
      const frame = shared(
        compressFrameSync(bytes, { blockChecksums: checksums, contentChecksum: checksums }),
      );
      for (const kernels of [system, portable]) {
        const [expanded, deflated] = [new ByteWriter(1), new ByteWriter(1)];
        kernels.decompressLz4(frame, expanded, bytes.length);
        assert(expanded.view().equals(bytes));
        kernels.deflateFast(bytes, deflated);
        assert(inflateRawSync(Buffer.concat([deflated.view(), FINAL_BLOCK])).equals(bytes));
      }
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 60 }));
});

t.test('both refuse an lz4 frame that is cut short, followed by more, or too large', async (t) => {
  const frame = compress('lz4', Buffer.alloc(20 << 20));
  for (const { decompressLz4 } of [system, portable]) {
    const expanding =
      (input: Buffer, limit = 1 << 25) =>
      () =>
        decompressLz4(input, new ByteWriter(), limit);
    t.throws(expanding(frame.subarray(0, -4)));
    t.throws(expanding(Buffer.concat([frame, frame])));
    t.throws(expanding(frame, 1 << 20), { code: 'batch.too-large' });
  }
});

t.test('both expand the same gzip data, and refuse the same damage', async (t) => {
  const outcomeOf = ({ gunzip }: typeof system, input: Buffer) => {
    const output = new ByteWriter(1);
    try {
      gunzip(input, output, 1 << 21);
      return output.view();
    } catch {
      return 'refused';
    }
  };
  const property = fc.property(data, fc.nat(), fc.nat(7), (bytes, at, bit) => {
    const member = gzipSync(bytes, { level: 1 });
    assert.deepEqual(outcomeOf(system, shared(member)), Buffer.from(bytes));
    const flipped = (place: number) =>
      member.map((byte, i) => (i === place ? byte ^ (1 << bit) : byte));
    const inTrailer = member.length - 1 - (at % 8);
    const twice = Buffer.concat([member, member]);
    for (const odd of [
      flipped(at % member.length),
      flipped(inTrailer),
      member.subarray(0, -1),
      twice,
    ]) {
      const input = shared(Buffer.from(odd));
      assert.deepEqual(outcomeOf(system, input), outcomeOf(portable, input));
    }
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 4, numRuns: 60 }));
});

t.test('checksums of parts combine into the checksum of the whole', async (t) => {
  const property = fc.property(data, fc.nat(), (bytes, cut) => {
    const a = bytes.subarray(0, cut % (bytes.length + 1));
    const b = bytes.subarray(a.length);
    assert.equal(combineCrc32(crc32(a), crc32(b), b.length), crc32(bytes));
    assert.equal(combineCrc64(crc64(a), crc64(b), b.length), crc64(bytes));
    assert.equal(crc64(b, crc64(a)), crc64(bytes));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 2, numRuns: 100 }));
  const long = 3 * 2 ** 30;
  t.equal(
    combineCrc64(combineCrc64(1n, 0n, long), 0n, long),
    combineCrc64(1n, 0n, 2 * long),
    'also past 4 GiB',
  );
});

t.test('deflate blocks of any level join in any order', async (t) => {
  const parts = fc.array(
    fc.tuple(fc.oneof(data, fc.constant(Buffer.alloc(0))), fc.constantFrom(1, 1, 6)),
    { maxLength: 4 },
  );
  const property = fc.property(parts, (parts) => {
    const blocks = parts.map(([bytes, level]) => Buffer.from(deflateBlock(bytes, level))).reverse();
    const whole = Buffer.concat(parts.map(([bytes]) => bytes).reverse());
    assert(inflateRawSync(Buffer.concat([...blocks, FINAL_BLOCK])).equals(whole));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 40 }));
});

for (const variant of CODECS.filter((codec) => codec !== 'none')) {
  t.test(`${variant} expands up to the limit and no further`, async (t) => {
    const codec = variant.split('-')[0] as Codec;
    const bytes = Buffer.alloc(3_000_000, noise(999));
    const input = shared(compress(variant, bytes));
    const output = new ByteWriter();
    t.throws(() => decompress(codec, input, output, 100_000), { code: 'batch.too-large' });
    t.throws(() => decompress(codec, input, output, bytes.length - 1), { code: 'batch.too-large' });
    t.throws(() => decompress(codec, input.subarray(0, -1), output), { code: 'batch.corrupt' });
    decompress(codec, input, output, bytes.length);
    t.ok(output.view().equals(bytes), 'and a failure leaves nothing behind');
  });
}
