import type { Statistics as OlderStatistics } from 'hyparquet/src/types.js';
import { BOUND_BYTES, type Comparable } from './physical.js';

export type Statistics = OlderStatistics & { nan_count?: bigint };

/** The greatest bytes and the greatest character, in UTF-8. No shorter value need lie above them. */
const TOPMOST_START = /^(?:\xff\xff|\xf4\x8f\xbf\xbf)/;

/** The least and the greatest value of a column chunk, by which readers skip row groups. */
export class Bounds {
  private min: Comparable | undefined;
  private max: Comparable | undefined;
  /** Readers disagree on where NaN belongs, so no bounds are safe with one. */
  private hasNaN = false;

  add(min: Comparable, max: Comparable): void {
    this.hasNaN ||= Number.isNaN(min) || Number.isNaN(max);
    if (this.min === undefined || min < this.min) this.min = min;
    if (this.max === undefined || max > this.max) this.max = max;
  }

  statistics(): Statistics {
    const { min, max } = this;
    if (min === undefined || max === undefined || this.hasNaN) return {};
    if (typeof min === 'string' && typeof max === 'string') {
      if (max.length > BOUND_BYTES && TOPMOST_START.test(max)) return {};
      return { min_value: Buffer.from(min, 'latin1'), max_value: Buffer.from(max, 'latin1') };
    }
    // `<` cannot tell the two zeros apart, so the format asks for the wider one.
    return { min_value: min === 0 ? -0 : min, max_value: max === 0 ? 0 : max };
  }
}
