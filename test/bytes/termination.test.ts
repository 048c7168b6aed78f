import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import t from 'tap';
import { compress } from '../support/batches.js';

const spin = `(async () => {
  const { parentPort, workerData } = require('node:worker_threads');
  (await import('tsx/esm/api')).register();
  const { kernels } = await import(workerData.folder + 'native.ts');
  const { ByteWriter } = await import(workerData.folder + 'byte-writer.ts');
  const [input, output] = [Buffer.from(workerData.frame), new ByteWriter()];
  parentPort.postMessage('loaded');
  for (;; output.reset()) {
    kernels.decompressLz4(input, output, 1000);
    kernels.deflateFast(input, output);
    kernels.crc64(input, BigInt(kernels.crc32c(input)));
  }
})()`;

t.test(
  'a worker that is terminated inside a kernel does not take the process with it',
  async (t) => {
    const folder = new URL('../../src/bytes/', import.meta.url).href;
    const frame = compress('lz4', Buffer.from('a few bytes'));
    for (let round = 0; round < 6; round++) {
      const worker = new Worker(spin, { eval: true, execArgv: [], workerData: { folder, frame } });
      await once(worker, 'message');
      await sleep(5);
      t.equal(await worker.terminate(), 1);
    }
  },
);
