// The ways to write a time besides ISO 8601. Each is a regular expression that names its parts.
import { errorMaker } from '../../base/errors.js';
import { escapeRegExp } from '../../base/secrets.js';

export const badPattern = errorMaker('config.time-pattern');

const DATE_PARTS = ['weekday', 'year', 'month', 'day'] as const;
const PARTS = [...DATE_PARTS, 'hour', 'minute', 'second', 'fraction', 'half', 'zone'] as const;
type Part = (typeof PARTS)[number];
/** One that the text lacks is empty or undefined. */
export type TimeParts = Record<Part, string | undefined>;

export const MONTHS = `January February March April May June July
  August September October November December`.split(/\s+/);

const r = String.raw;
const GROUP = /\(\?<(\w+)>/g;
const SAME_MARK = /(?<!\\)\\k<mark>/;
const OFFSET = r`[+-](?:\d{4}|\d\d?(?::\d\d)?)`;
const ZONE = r`(?<zone>(?:UTC?|GMT)? ?${OFFSET}|UTC?|GMT|Z)`;
const HALF = r`(?<half>[ap]\.?m\.?|[上下]午)`;

const WEEKDAY = r`(?:(?<weekday>[a-z]{3,9}),? )?`;
const YEAR = r`(?<year>\d{4})`;
const MONTH_NAME = r`(?<month>[a-z]{3,9})\.?`;
const DAY = r`(?<day>\d\d?)(?:st|nd|rd|th)?`;
const SECOND = r`(?<second>\d\d?)(?:[.,](?<fraction>\d+))?`;
const CLOCK = r`(?<hour>\d\d?):(?<minute>\d\d?)(?::${SECOND})?(?: ?${HALF})?`;
/** Go, JavaScript and Java add the zone's name to its offset, which says it all. */
const ZONED = r`(?: ?${ZONE}(?:(?<=\d) [a-z]{3,5}| \([^()]+\)|\[[\w/+-]+\])?)?`;
const THEN_CLOCK = r`(?:(?:,? (?:at )?|[T:_-])${CLOCK}${ZONED})?`;

/** Finds its parts by number, since V8 builds a slow dictionary for each match that has names. */
export class Form {
  /** If not, the form is of a time of day. */
  readonly hasDate: boolean;
  private readonly expression: RegExp;
  private readonly groups: Record<Part, number>;

  /** Throws unless `source` is a regular expression. Each group that captures must have a name. */
  constructor(source: string) {
    const named = new RegExp(`^${source.replaceAll(' ', r`\s`)}$`).source;
    const names = [...named.matchAll(GROUP)].map(([, name]) => name);
    // An empty group at the end stands for every part that the form lacks.
    const groupOf = (name: string): number => names.indexOf(name) + 1 || names.length + 1;
    const numbered = named.replace(GROUP, '(').replace(SAME_MARK, `\\${groupOf('mark')}`);
    this.expression = new RegExp(`${numbered}()`, 'i');
    this.groups = Object.fromEntries(PARTS.map((part) => [part, groupOf(part)])) as never;
    this.hasDate = names.includes('year');
  }

  test(text: string): boolean {
    return this.expression.test(text);
  }

  partsOf(text: string): TimeParts | undefined {
    const match = this.expression.exec(text);
    if (!match) return undefined;
    const { groups } = this;
    return {
      weekday: match[groups.weekday],
      year: match[groups.year],
      month: match[groups.month],
      day: match[groups.day],
      hour: match[groups.hour],
      minute: match[groups.minute],
      second: match[groups.second],
      fraction: match[groups.fraction],
      half: match[groups.half],
      zone: match[groups.zone],
    };
  }
}

/** Only forms that have one meaning: a year of four digits, which leads unless the month is named. */
export const DATE_FORMS = [
  r`${YEAR}(?<mark>[-/.])(?<month>\d\d?)\k<mark>${DAY}${THEN_CLOCK}`,
  r`${WEEKDAY}${DAY}[-/. ]?${MONTH_NAME}(?:[-/]|,? )?${YEAR}${THEN_CLOCK}`,
  r`${WEEKDAY}${MONTH_NAME}[-/ ]${DAY}(?:[-/]|,? )${YEAR}${THEN_CLOCK}`,
  r`${WEEKDAY}${MONTH_NAME} ${DAY} ${CLOCK}${ZONED} ${YEAR}`,
  r`${YEAR}[-/ ]${MONTH_NAME}[-/ ]${DAY}${THEN_CLOCK}`,
  r`${YEAR} ?年 ?(?<month>\d\d?) ?月 ?${DAY} ?日(?: ?${HALF}? ?(?<hour>\d\d?)[:时時点](?<minute>\d\d?)(?:[:分](?:${SECOND}秒?)?)?${ZONED})?`,
  r`${YEAR}(?<month>\d\d)(?<day>\d\d)[T ](?<hour>\d\d):?(?<minute>\d\d)(?::?(?=\d\d)${SECOND})?${ZONED}`,
].map((source) => new Form(source));

export const CLOCK_FORM = new Form(CLOCK);

const NUMBERS: Record<string, Part> = {
  M: 'month',
  d: 'day',
  H: 'hour',
  h: 'hour',
  m: 'minute',
  s: 'second',
};
const IS_NUMERIC = /^(?:[yudHhmsS]+|MM?)$/;

const MINUTE_FOR_MONTH = 'mm is the minute. Write MM for the month';
const HALF_A_DAY = 'write HH, or hh together with a for AM or PM';

/** For letters that people take for others. */
export const HINTS: Record<string, string> = {
  Y: 'Y is the week-based year, which is wrong around New Year. Write yyyy',
  D: 'D is the day of the year. Write dd',
};

const KNOWN_LETTERS =
  "yyyy, MM, MMM, dd, EEE, HH, hh, a, mm, ss, SSS and Z. Put other text in 'quotes'";

export function tokensOf(pattern: string): string[] {
  if (pattern.includes('%')) throw badPattern('write yyyy-MM-dd, not %Y-%m-%d');
  return pattern.match(/'(?:[^']|'')*'|([a-zA-Z])\1*|\s+|./gu) ?? [];
}

/** The text of a token that has no meaning of its own. Throws if it starts as a `reserved` one. */
export function literalOf(token: string, reserved = /^[a-z]/i): string {
  if (token === "'") throw badPattern("a ' has no partner");
  if (reserved.test(token)) {
    throw badPattern(HINTS[token[0]!] ?? `${token} is not one of ${KNOWN_LETTERS}`);
  }
  return token.replace(/^'(.+)'$/, '$1').replaceAll("''", "'");
}

/** Compiles one of Java's date patterns, or throws what is wrong with it. */
export function patternForm(pattern: string): Form {
  const tokens = tokensOf(pattern.trim());
  const sources = tokens.map((token, index) => {
    const isPacked = [-1, 1].some((step) => IS_NUMERIC.test(tokens[index + step] ?? ''));
    return sourceOf(token, isPacked);
  });
  checkSlips(tokens);
  checkLetters(tokens, pattern);
  try {
    return new Form(sources.join(''));
  } catch {
    throw badPattern('it has a part twice, or a [ or ] with no partner');
  }
}

/** `isPacked`: only its width parts it from the next number. */
function sourceOf(token: string, isPacked: boolean): string {
  if (/^(?:y|yyyy|u|uuuu)$/.test(token)) return YEAR;
  if (/^(?:yy|uu)$/.test(token)) return r`(?<year>\d\d)`;
  if (/^M{3,4}$/.test(token)) return MONTH_NAME;
  if (/^E{1,4}$/.test(token)) return '(?<weekday>[a-z]{3,9})';
  if (/^S+$/.test(token)) return r`(?<fraction>\d${token === 'S' ? '+' : `{${token.length}}`})`;
  if (/^(?:[ZXxzO]+|'Z')$/.test(token)) return ZONE;
  if (token === 'a') return HALF;
  if (token === '[') return '(?:';
  if (token === ']') return ')?';
  const part = token.length <= 2 ? NUMBERS[token[0]!] : undefined;
  if (part) return r`(?<${part}>\d\d${isPacked ? '' : '?'})`;
  return escapeRegExp(literalOf(token)).replace(/\s+/g, ' ');
}

function letterTest(tokens: string[]): (wanted: RegExp) => boolean {
  const letters = tokens.flatMap((token) => /^[a-z]/i.exec(token) ?? []).join('');
  return (wanted) => wanted.test(letters);
}

/** Refuses letters that are taken for others, whether a time is read or written. */
export function checkSlips(tokens: string[]): void {
  const has = letterTest(tokens);
  if (has(/[Hh]M/) && !has(/m/)) throw badPattern('MM is the month. Write mm for minutes');
  if (has(/m/) && has(/[yud]/) && !has(/[Hh]/)) throw badPattern(MINUTE_FOR_MONTH);
  if (has(/h/) && !has(/a/)) throw badPattern(HALF_A_DAY);
}

/** Refuses a pattern that leaves out what reading a time needs. */
function checkLetters(tokens: string[], pattern: string): void {
  const has = letterTest(tokens);
  if (has(/m/) && !has(/[Hh]/)) throw badPattern(MINUTE_FOR_MONTH);
  if (has(/a/) && !has(/h/)) throw badPattern(HALF_A_DAY);
  if (has(/S/) && !has(/s/)) throw badPattern('S is a fraction of a second. Write ss for seconds');
  if (has(/s/) && !has(/m/)) throw badPattern('seconds need minutes');
  const dateParts = [/[yu]/, /M/, /d/].filter(has).length;
  if (dateParts < 3 && (dateParts > 0 || !has(/[Hh]/))) {
    throw badPattern('a date needs a year, a month and a day, as in dd/MM/yyyy');
  }
  if (/^[yu]+-d+-MM?(?!M)/.test(pattern)) {
    throw badPattern('such text is read as ISO 8601, whose month comes before its day');
  }
}
