import t from 'tap';
import { ByteWriter } from '../../../src/base/bytes/byte-writer.js';

t.test('a range of any length is copied from any kind of source', async (t) => {
  const pattern = Uint8Array.from({ length: 5000 }, (_, i) => i * 7 + (i >> 8));
  const sources = [
    Buffer.from(pattern),
    Buffer.from(new SharedArrayBuffer(6000), 5, 5000).fill(pattern.toReversed()),
    pattern.subarray(1, 700),
  ];
  const writer = new ByteWriter(1);
  const expected = [];
  for (let length = 0; length < 300; length++) {
    for (const source of sources) {
      writer.copy(source, source.length - length);
      writer.copy(source, length, 2 * length);
      expected.push(source.subarray(source.length - length), source.subarray(length, 2 * length));
    }
  }
  t.ok(writer.view().equals(Buffer.concat(expected)));
});

t.test('text and single bytes grow it too', async (t) => {
  const writer = new ByteWriter(0);
  writer.byte(0x3e);
  writer.text('杭州 😀');
  t.equal(writer.view().toString(), '>杭州 😀');
});

t.test('a reset keeps the buffer, unless an outlier grew it', async (t) => {
  const writer = new ByteWriter();
  const grown = writer.reserve(1 << 20);
  writer.reset(1 << 20);
  t.equal(writer.buffer, grown);
  writer.reset(1 << 16);
  t.ok(writer.buffer.length <= 1 << 16);
  writer.copy(Buffer.alloc(5000, 'ab'), 0, 6);
  t.equal(writer.view().toString(), 'ababab');
});

t.test('buffers that a codec gave up are freed as they come', async (t) => {
  const out = new ByteWriter();
  const before = process.memoryUsage().arrayBuffers;
  let most = 0;
  for (let i = 0; i < 2000; i++) {
    out.reset();
    out.take(Buffer.allocUnsafeSlow(32 * 1024));
    if (i % 50 === 0) most = Math.max(most, process.memoryUsage().arrayBuffers - before);
  }
  t.ok(most < 12 * 2 ** 20, `${most} bytes`);
});
