import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import t from 'tap';
import { endThread } from '../../src/worker/pool/ending.js';
import { PROBE } from '../../src/worker/pool/limits.js';
import { probeMemory } from '../../src/worker/pool/memory-watch.js';
import { until } from '../support/daemon.js';

const [ASKED, MAY_ANSWER, NEVER] = [0, 1, 2];
const WAITING_WORKER = `
  const { parentPort, workerData: cells } = require('node:worker_threads');
  globalThis.${PROBE} = () => {
    Atomics.store(cells, ${ASKED}, 1);
    while (!Atomics.load(cells, ${MAY_ANSWER}));
  };
  parentPort.postMessage('ready');
  Atomics.wait(cells, ${NEVER}, 0);`;

t.test('a waiting thread is ended, also amid a probe', async (t) => {
  const cells = new Int32Array(new SharedArrayBuffer(12));
  const thread = new Worker(WAITING_WORKER, { eval: true, execArgv: [], workerData: cells });
  await once(thread, 'message');
  await until('the probe', () => (probeMemory(), Atomics.load(cells, ASKED)));
  const [exited, ended] = [once(thread, 'exit'), endThread(thread)];
  setImmediate(() => Atomics.store(cells, MAY_ANSWER, 1));
  await ended;
  t.same(await exited, [1]);
});
