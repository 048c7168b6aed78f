import { DAY, HOUR, MINUTE, SECOND } from '../../base/units.js';
import { badPattern, HINTS } from '../../formats/time/forms.js';
import { printOf } from '../../formats/time/printer.js';

/** From coarse to fine. */
const LETTERS = ['y', 'M', 'd', 'H', 'm', 's'] as const;
type Letter = (typeof LETTERS)[number];
const LENGTHS = { y: DAY, M: DAY, d: DAY, H: HOUR, m: MINUTE, s: SECOND };

export type PatternPart = string | { letter: Letter; print: ReturnType<typeof printOf> };

const FOLDER_HINTS: Record<string, string> = {
  ...HINTS,
  h: 'h is the hour on a 12-hour clock, which mixes morning and afternoon. Write HH',
  S: 'S is a fraction of a second. Write ss',
};

/** Reads the numeric part of Java's date patterns. */
export function parseTimePattern(pattern: string): PatternPart[] {
  const refusal = (why: string): Error => badPattern(`in {time:${pattern}}, ${why}`);
  if (pattern.includes('%')) throw refusal('write yyyy-MM-dd, not %Y-%m-%d');
  if (/H+\W?M/.test(pattern)) throw refusal('MM is the month. Write mm for minutes');
  const tokens = [...pattern.matchAll(/'([^']*)'|([a-zA-Z])\2*|[^a-zA-Z']+/g)];
  return tokens.map(([token, quoted, letter]) => {
    if (letter === undefined) return quoted === '' ? "'" : (quoted ?? token);
    if (!/^(yyyy|yy|MM?|dd?|HH?|mm?|ss?)$/.test(token)) {
      const known = `${token} is not one of yyyy, MM, dd, HH, mm and ss. Put other text in 'quotes'`;
      throw refusal(FOLDER_HINTS[letter] ?? known);
    }
    return { letter: letter as Letter, print: printOf(token) };
  });
}

export function formatTime(parts: readonly PatternPart[], wallTime: number): string {
  const wall = new Date(wallTime);
  return parts.map((part) => (typeof part === 'string' ? part : part.print(wall, 0))).join('');
}

/** How finely all of a path's patterns together divide time. */
export interface Resolution {
  /** Wall times in the same multiple of this always share a folder. */
  step: number;
  /** The wall time at which a folder's span ends; undefined if it comes round again. */
  endOf(wallTime: number): number | undefined;
}

export function resolutionOf(parts: readonly PatternPart[]): Resolution | undefined {
  const used = LETTERS.filter((letter) =>
    parts.some((part) => typeof part !== 'string' && part.letter === letter),
  );
  const finest = used.at(-1);
  if (!finest) return undefined;
  const hasDate = used.includes('y') || used.includes('d');
  if (used.includes('m') && (!used.includes('H') || (hasDate && !used.includes('M')))) {
    throw badPattern('mm is the minute. Write MM for the month');
  }

  const step = LENGTHS[finest];
  const recurs = used.length <= LETTERS.indexOf(finest);
  return {
    step,
    endOf(wallTime) {
      if (recurs) return undefined;
      const wall = new Date(wallTime);
      if (finest === 'y') return Date.UTC(wall.getUTCFullYear() + 1, 0);
      if (finest === 'M') return Date.UTC(wall.getUTCFullYear(), wall.getUTCMonth() + 1);
      return (Math.floor(wallTime / step) + 1) * step;
    },
  };
}
