import { type Failure, isInArea } from '../../base/errors.js';
import { MIN_TELLING_LENGTH } from './masker.js';

export type Reason = Pick<Failure, 'code' | 'message'>;

/** How a reason shows a value: in quotes, perhaps cut short, or as a number. */
const VALUE = /"((?:[^"\\]|\\.)*)(?:"|$)|\d[\d.]*\d|\d/g;
const COVER = '***';
/** A value, or in the group what only looks like one: a quoted name, an index or a type's size. */
const VALUE_OR_NAME =
  /((?:^|column |field )"(?:[^"\\]|\\.)*"|\w\[\d+\]|\w\([\d, ]+\))|"(?:[^"\\]|\\.)*(?:"|$)|(?<![\w-])-?\d[\w.+-]*(?<!\.)/g;
const MAX_SHOWN_LENGTH = 300;

/** For a log line or a terminal. */
export function shortened(reason: string): string {
  return reason.length > MAX_SHOWN_LENGTH ? `${reason.slice(0, MAX_SHOWN_LENGTH)}…` : reason;
}

/** What the reasons of records that failed in the same way have in common. */
export function patternOf(message: string): string {
  return message.replace(VALUE_OR_NAME, (_, name?: string) => name ?? COVER);
}

/** For a record that is not at hand, in a pipeline that hides values. */
export function withoutData(reason: Reason): string {
  return withoutModuleText(reason) ?? patternOf(reason.message);
}

/** For a record whose hidden values are known. */
export function withoutValues({ message }: Reason, hidden: readonly string[]): string {
  const spellings = hidden.flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]);
  const isTelling = ({ length }: string): boolean => length >= MIN_TELLING_LENGTH;
  const rest = covering(message, (shown) => {
    const start = shown.replace(/(…|\.\.\.)$/, '');
    return spellings.some((text) => text === shown || (isTelling(start) && text.includes(start)));
  });
  return spellings.filter(isTelling).reduce((text, one) => text.replaceAll(one, COVER), rest);
}

/** For a record in which any value may be a hidden one. The names in `settings` are none. */
export function withoutAnyValue(reason: Reason, record: Buffer, settings: string): string {
  return (
    withoutModuleText(reason) ??
    covering(reason.message, (shown, isQuoted) => {
      if (!isQuoted) return shown.length >= MIN_TELLING_LENGTH && record.includes(shown);
      const isName = settings.includes(`"${shown}"`) || record.includes(`"${shown}":`);
      return /[\p{L}\p{N}]/u.test(shown) && !isName;
    })
  );
}

/** A module can word a value in any way. Undefined if the reason is not a module's. */
function withoutModuleText({ code, message }: Reason): string | undefined {
  if (!isInArea(code, 'transform')) return undefined;
  const [place, said] = message.split(': ', 2);
  return said === undefined ? message : `${place}: the message may quote a hidden value`;
}

function covering(message: string, isHidden: (text: string, isQuoted: boolean) => boolean): string {
  return message.replace(VALUE, (shown, quoted?: string) =>
    isHidden(quoted ?? shown, quoted !== undefined) ? COVER : shown,
  );
}
