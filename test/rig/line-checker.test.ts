import t from 'tap';
import { numberedLine } from '../support/kafka/numbered-line.js';
import { LineChecker } from '../support/line-checker.js';

const SEED = 7;
const loaded = { seed: SEED, partitions: 2, records: 7 };
const exact = { lost: 0, repeated: 0, reordered: 0, foreign: 0 };

const lines = (partition: number, ...sequences: number[]) =>
  sequences.map((sequence) => `${numberedLine(SEED, partition, sequence)}\n`).join('');

/** Partition 1 is whole, and the given files stand for partition 0, which had 4 records. */
async function check(files: string[], order?: 'overall') {
  const checker = new LineChecker(SEED, order);
  for (const [index, text] of [...files, lines(1, 0, 1, 2)].entries()) {
    const pieces = text.match(/.{1,11}/gs)!.map((piece) => Buffer.from(piece));
    await checker.read(`file-${index}`, pieces);
  }
  const { lost, repeated, reordered, foreign, faults } = checker.verdict(loaded);
  return { counts: { lost, repeated, reordered, foreign }, faults, checker };
}

t.test('passes exact output', async (t) => {
  const { counts, faults } = await check([lines(0, 2, 3), lines(0, 0, 1)]);
  t.strictSame([counts, faults], [exact, []]);
});

t.test('catches a lost record, also the last', async (t) => {
  const { counts, faults, checker } = await check([lines(0, 0, 2)]);
  t.strictSame(counts, { ...exact, lost: 2 });
  t.strictSame(faults, ['partition 0 lost 2, from 1 on']);
  t.strictSame([checker.unbrokenRun(0), checker.unbrokenRun(1)], [1, 3]);
  t.strictSame((await check([])).counts, { ...exact, lost: 4 });
});

t.test('catches a repeated record, even in place of a lost one', async (t) => {
  const { counts, faults } = await check([lines(0, 0, 1), lines(0, 1, 3)]);
  t.strictSame(counts, { ...exact, repeated: 1, lost: 1 });
  t.equal(faults[0], 'file-1 repeats record 1 of partition 0');
});

t.test('catches a reordered record', async (t) => {
  t.strictSame((await check([lines(0, 0, 2, 1, 3)])).counts, { ...exact, reordered: 1 });
  const swapped = await check([lines(0, 2, 3), lines(0, 0, 1)], 'overall');
  t.strictSame(swapped.counts, { ...exact, reordered: 1 });
});

t.test('catches a change to any byte, a torn line and a record never sent', async (t) => {
  const whole = lines(0, 0, 1, 2, 3);
  const missed = [];
  for (let at = 0; at < whole.length; at++) {
    const altered = whole.slice(0, at) + (whole[at] === '1' ? '2' : '1') + whole.slice(at + 1);
    if ((await check([altered])).counts.foreign === 0) missed.push(at);
  }
  t.strictSame(missed, []);
  t.strictSame((await check([whole + '000,K'])).counts, { ...exact, foreign: 1 });
  t.strictSame((await check([whole + lines(0, 4) + lines(5, 0)])).counts, { ...exact, foreign: 2 });
});
