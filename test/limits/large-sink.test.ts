import { setImmediate as tick } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import t from 'tap';
import { systemClock } from '../../src/base/clock.js';
import type { Access } from '../../src/sink/commit/access.js';
import { parseFileKey } from '../../src/sink/commit/file-name.js';
import { historyOf } from '../../src/sink/commit/history.js';
import { readInOrder } from '../../src/sink/commit/read-in-order.js';
import { type Finding, LogAudit } from '../../src/cli/verify/log-audit.js';
import { TableLedger } from '../../src/cli/verify/table-ledger.js';
import { selectObjects } from '../../src/stores/select.js';
import { largeSink } from '../support/large-sink.js';
import { MemoryStore } from '../support/memory-store.js';

const FILES = 6000;
const PARTITION = { topic: 'events', partition: 0 };
/** Less than the record of one file takes, and far more than compiled code adds meanwhile. */
const MAX_BYTES_PER_FILE = 200;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

async function liveBytes() {
  for (let round = 0; round < 3; round++) await tick().then(() => collectGarbage());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

const store = new MemoryStore();
for (const [key, bytes] of largeSink(PARTITION.topic, FILES, 1)) await store.create(key, bytes);
const access: Access = { store, clock: systemClock, retry: (attempt) => attempt() };

/** By how much live memory grows for each file, once the code is warm. */
async function growthOver(work: (onFile: () => Promise<void>) => Promise<void>) {
  const [warm, late] = [FILES / 4, FILES - 100];
  const samples: number[] = [];
  let files = 0;
  await work(async () => {});
  await work(async () => {
    const count = ++files;
    if (count === warm || count === late) samples.push(await liveBytes());
  });
  return (samples[1]! - samples[0]!) / (late - warm);
}

await t.test('what cat, files and verify keep does not grow with the sink', async (t) => {
  const findings: Finding[] = [];
  const report = async (finding: Finding) => void findings.push(finding);
  const head = store.head.bind(store);
  let audit!: LogAudit;
  const growth = {
    cat: await growthOver(async (onFile) => {
      for await (const { key } of readInOrder(access, selectObjects(store, ['hour=*']))) {
        if (parseFileKey(key)) await onFile();
      }
    }),
    files: await growthOver(async (onFile) => {
      for await (const { entry } of historyOf(access, PARTITION)) {
        if (entry.kind === 'data') await onFile();
      }
    }),
    verify: await growthOver((onFile) => {
      store.head = (key) => onFile().then(() => head(key));
      audit = new LogAudit(PARTITION, access, report, new TableLedger(FILES));
      return audit.checkEntries();
    }),
  };
  for (const [command, bytes] of Object.entries(growth)) {
    t.ok(bytes < MAX_BYTES_PER_FILE, `${command}: ${Math.round(bytes)} bytes a file`);
  }

  for await (const { key } of store.list('hour=')) {
    await audit.checkExplained(key, parseFileKey(key)!);
  }
  t.same([audit.files, findings], [FILES, []]);
});
