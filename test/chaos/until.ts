import { MINUTE } from '../../src/base/units.js';
import { until as untilWithin } from '../support/daemon.js';

/** Faults overlap, and on a busy machine a restarted JVM is slow for minutes. */
export const until = <T>(what: string, check: () => T | Promise<T>) =>
  untilWithin(what, check, 6 * MINUTE);
