import t from 'tap';
import { NewestFinder } from '../../src/sink/commit/newest-finder.js';
import { PartitionLog } from '../../src/sink/commit/partition-log.js';
import { SchemaKeeper } from '../../src/sink/schema/keeper.js';
import { MultipartUpload } from '../../src/sink/targets/files/multipart-upload.js';
import { PartFile } from '../../src/sink/targets/files/part-file.js';
import { Cursor, type Folded } from '../../src/sink/targets/table/cursor.js';
import { IcebergTable } from '../../src/sink/targets/table/table.js';
import { Checker } from './checker.js';
import { PARQUET_EVERY } from './scenario.js';
import { simulate } from './simulate.js';

/** Swaps some of a class's members, and looks for a seed that then fails in the expected way. */
function mustFail<T>(
  name: string,
  target: T,
  mutant: Partial<T> & ThisType<T>,
  fault: RegExp,
  { step = 1, tables = false } = {},
) {
  return t.test(`the simulation fails ${name}`, async (t) => {
    const original = Object.getOwnPropertyDescriptors(target);
    Object.defineProperties(target, Object.getOwnPropertyDescriptors(mutant));
    t.teardown(() => void Object.defineProperties(target, original));
    for (let seed = step; seed <= 2000; seed += step) {
      const { violations } = await simulate(seed, { tables });
      const found = violations.find((violation) => fault.test(violation));
      if (found) return void t.pass(`seed ${seed}: ${found}`);
    }
    t.fail(`no seed gave ${fault}`);
  });
}

const log = PartitionLog.prototype;
const { takeKey } = log;

await mustFail(
  'without the newest-entry check',
  log,
  {
    async decide(entry) {
      if (!(await this.takeKey(entry))) throw this.fenced();
    },
  },
  /^duplicate/,
);

await mustFail(
  'without the fence',
  log,
  {
    async takeKey(entry) {
      await takeKey.call(this, entry);
      return true;
    },
  },
  /^duplicate/,
);

await mustFail(
  'if a listing that lags is taken for a newer entry',
  NewestFinder.prototype,
  {
    async newestSeq() {
      const seq = await this.listedSeq();
      return (seq ?? -1) < this.known ? this.known + 1 : seq;
    },
  },
  /^stopped: log.files-lost/,
);

await mustFail('if offsets move before files', log, { publish: async () => [] }, /^early commit/);

await mustFail(
  'if a part may be under the minimum',
  PartFile.prototype,
  { canShip: true },
  /missing or small/,
);

await mustFail(
  'if dropped work keeps its memory',
  PartFile.prototype,
  {
    discard() {
      return this.target.discard();
    },
  },
  /^leak/,
);

const { finish } = MultipartUpload.prototype;
await mustFail(
  'if a part is left out',
  MultipartUpload.prototype,
  {
    async finish() {
      const staged = await finish.call(this);
      return { ...staged, etags: staged.etags.slice(0, 1) };
    },
  },
  /^torn/,
);

const keeper = SchemaKeeper.prototype;
await mustFail(
  'if files are decided without a look at the stored schema',
  keeper,
  { confirm: async () => {} },
  /^uncovered/,
  { step: PARQUET_EVERY },
);

await mustFail(
  'if each daemon keeps its own schema',
  keeper,
  { publish: async () => {}, confirm: async () => {} },
  /^disagree/,
  { step: PARQUET_EVERY },
);

// With no guard at all, even a calm run folds for ever. This one forgets only what others folded.
const { has, after } = Cursor.prototype;
const foldedHere = new WeakSet<Folded>();
await mustFail(
  "without the cursor's guard",
  Cursor.prototype,
  {
    has(entry) {
      return foldedHere.has(entry) && has.call(this, entry);
    },
    after(property, entries, snapshot) {
      for (const entry of entries) foldedHere.add(entry);
      return after.call(this, property, entries, snapshot);
    },
  },
  /^duplicate/,
  { tables: true },
);

const { change } = IcebergTable.prototype;
await mustFail(
  'if a commit to a table asserts nothing',
  IcebergTable.prototype,
  {
    change(plan) {
      return change.call(this, async (metadata) => {
        const planned = await plan(metadata);
        return planned && { ...planned, requirements: [] };
      });
    },
  },
  /^(loss|old id)/,
  { tables: true },
);

await t.test('the checker notices loss, disorder and a file that changes', async (t) => {
  const faults: string[] = [];
  const records = [0, 1, 2].map((offset) => ({ offset, arrivesAt: 0, dropped: false }));
  const checker = new Checker({ violated: (text) => faults.push(text.split(':')[0]!) }, [
    { records },
  ]);
  checker.fileAppeared('a', 'head\n0 1 1 0 1 .\n0 0 2 0 1 .\ntail 24\n');
  checker.fileAppeared('a', 'head\n0 2 3 0 2 .\ntail 12\n');
  checker.requireEverything();
  t.same(faults, ['order', 'changed', 'loss']);
});
