import t from 'tap';
import { conform, exactOutput, faultsOf, SINKS, SOURCES } from './conformance.js';

t.test('the checker finds each kind of fault', async (t) => {
  const exact = exactOutput();
  const [first, second, ...rest] = exact.lines as [string, string];
  const withLines = (...lines: string[]) => ({ ...exact, lines: [...lines, ...rest] });
  t.strictSame(faultsOf(exact), []);
  t.strictSame(faultsOf(withLines(first)), ['lost: 2']);
  t.strictSame(faultsOf(withLines(first), true), ['lost: 2'], 'also where repeats are allowed');
  t.strictSame(faultsOf(withLines(first, second, first)), ['repeated: 1']);
  t.strictSame(faultsOf(withLines(first, second, first), true), []);
  t.strictSame(faultsOf(withLines(second, first)), ['out of order: 1']);
  t.strictSame(faultsOf(withLines(first, `0:${second}`)), ['foreign: 0:0:2', 'lost: 2']);
  t.strictSame(faultsOf({ ...exact, deadLetters: exact.deadLetters.slice(1) }), ['lost: 0']);
});

// Pairs with Kafka at either end are in test/broker/destinations.test.ts.
const PAIRS = [
  ['generator', 'file'],
  ['file', 'directory'],
  ['archive', 'oss'],
  ['file', 'log'],
] as const;

t.jobs = 2;
for (const [index, [source, sink]] of PAIRS.entries()) {
  t.test(`${source} to ${sink}`, (t) => conform(t, index + 1, SOURCES[source], SINKS[sink]));
}
