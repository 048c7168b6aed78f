import { DAY, HOUR, MINUTE, SECOND } from '../../../src/base/units.js';
import type { Random } from '../../chaos/random.js';

const LONG_EVERY = 10;
const REAL_ENCODERS_EVERY = 50;

export type TableDraw = ReturnType<typeof drawTables>;

export function drawTables(dice: Random, seed: number, isKeyed = false) {
  const isReal = isKeyed || seed % REAL_ENCODERS_EVERY === 0;
  const hasCatalog = dice.next() < 0.6;
  const fileBytes = isReal ? 1500 : 250;
  return {
    isKeyed,
    isReal,
    /** Short runs meet most races at a third of the cost. Long ones age a table. */
    isLong: seed % LONG_EVERY === 0,
    hasCatalog,
    /** Another engine compacts and expires. */
    hasEngine: hasCatalog && dice.next() < 0.5,
    /** How long a checkpoint takes by the daemons' clocks, so that hours and weeks pass too. */
    pace: dice.pick([SECOND, 10 * MINUTE, HOUR, HOUR, 3 * HOUR, 3 * DAY]) / SECOND,
    names: isKeyed ? 1 : dice.pick([1, 1, 1, 2, 3]),
    limit: dice.pick([2, 200]),
    isPartitioned: dice.next() < 0.3,
    /** The share of the storm after which each column of numbers may have fractions. */
    widensAt: { a: dice.pick([0.3, 0.6, Infinity]), b: dice.pick([0.5, 0.8, Infinity, Infinity]) },
    widenBelow: dice.pick([2 * fileBytes, 1e9, 1e9, 1e9]),
    keepVersions: dice.pick([2, 3, 5]),
    keepSnapshots: dice.pick([1, 1, 2, 4]),
    manifestsToMerge: dice.pick([2, 3, 100]),
    targetBytes: dice.pick([5 * fileBytes, 1e6, 1e6]),
    endsDrained: dice.next() < 0.5,
  };
}
