import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import type { ErrorCode } from './errors.js';
import { printableLines } from './printable.js';
import { conceal } from './secrets.js';
import { SECOND } from './units.js';
import { clearProgress } from './progress.js';

export type { Logger };

const REPEAT_AFTER_MS = 10 * SECOND;
const MAX_KINDS = 1000;

/** JSON lines on stderr, written at once so that none is lost at exit. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: undefined,
      hooks: {
        streamWrite(line) {
          clearProgress();
          return printableLines(line);
        },
      },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ dest: process.stderr.fd, sync: true }),
  );
}

/** Warns of each kind of trouble now and then, since an outage repeats it for every partition. */
export function throttledWarnings(
  log: Logger,
): (kind: string, code: ErrorCode, why: string, more?: object) => void {
  const kinds = new Map<string, { at: number; skipped: number }>();
  return (kind, code, reason, more) => {
    const seen = kinds.get(kind);
    if (seen && Date.now() - seen.at < REPEAT_AFTER_MS) {
      seen.skipped++;
      return;
    }
    if (kinds.size >= MAX_KINDS) kinds.clear();
    kinds.set(kind, { at: Date.now(), skipped: 0 });
    log.warn({ code, reason: conceal(reason), ...more, repeats: seen?.skipped }, 'trouble');
  };
}
