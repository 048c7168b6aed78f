import { MINUTE } from '../../base/units.js';
import { checkSlips, literalOf, MONTHS, tokensOf } from './forms.js';

/** `wall` shows the zone's time as if it were UTC. `offset` is in milliseconds. */
type Print = (wall: Date, offset: number) => string;

const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const NUMBERS: Record<string, (wall: Date) => number> = {
  M: (wall) => wall.getUTCMonth() + 1,
  d: (wall) => wall.getUTCDate(),
  H: (wall) => wall.getUTCHours(),
  h: (wall) => wall.getUTCHours() % 12 || 12,
  m: (wall) => wall.getUTCMinutes(),
  s: (wall) => wall.getUTCSeconds(),
};

const padded = (number: number, width: number): string => `${number}`.padStart(width, '0');

/** Compiles one of Java's date patterns, or throws what is wrong with it. */
export function timePrinter(pattern: string): (time: number, offset: number) => string {
  const tokens = tokensOf(pattern);
  const prints = tokens.map(printOf);
  checkSlips(tokens);
  return (time, offset) => {
    const wall = new Date(time + offset);
    let text = '';
    for (const print of prints) text += print(wall, offset);
    return text;
  };
}

export function printOf(token: string): Print {
  const { length } = token;
  const nameLength = length < 4 ? 3 : undefined;
  const number = length <= 2 ? NUMBERS[token[0]!] : undefined;
  if (number) return (wall) => padded(number(wall), length);
  if (/^(?:y|yyyy|u|uuuu)$/.test(token)) return (wall) => padded(wall.getUTCFullYear(), length);
  if (/^(?:yy|uu)$/.test(token)) return (wall) => padded(wall.getUTCFullYear() % 100, 2);
  if (/^M{3,4}$/.test(token)) return (wall) => MONTHS[wall.getUTCMonth()]!.slice(0, nameLength);
  if (/^E{1,4}$/.test(token)) return (wall) => WEEKDAYS[wall.getUTCDay()]!.slice(0, nameLength);
  if (/^S+$/.test(token)) {
    return (wall) => padded(wall.getUTCMilliseconds(), 3).padEnd(length, '0').slice(0, length);
  }
  if (token === 'a') return (wall) => (wall.getUTCHours() < 12 ? 'AM' : 'PM');
  if (/^(?:Z{1,3}|X{1,3})$/.test(token)) return (_, offset) => offsetText(offset, token);
  const text = literalOf(token, /^[a-z[\]]/i);
  return () => text;
}

function offsetText(offset: number, token: string): string {
  if (offset === 0 && token.startsWith('X')) return 'Z';
  const minutes = Math.floor(Math.abs(offset) / MINUTE);
  const hours = `${offset < 0 ? '-' : '+'}${padded(Math.floor(minutes / 60), 2)}`;
  if (token === 'X' && minutes % 60 === 0) return hours;
  return `${hours}${token === 'XXX' ? ':' : ''}${padded(minutes % 60, 2)}`;
}
