import { PenstockError } from '../../base/errors.js';
import { survivesDouble } from '../../base/json/numbers.js';
import type { SettingShape } from './shape.js';

const BOOLEAN = /^(true|false)$/i;
const INTEGER = /^([-+]?\d+|0x[\da-f]+|0o[0-7]+)$/i;
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
/** Postcodes and phone numbers, which would lose a character as numbers. */
const CODE = /^(\+|-?0\d)/;

/**
 * Gives a scalar the type that its setting takes. YAML's own guess would turn the password `007`
 * into 7, and could not see that `${WORKERS}` is a number.
 */
export function readScalar(text: string, isQuoted: boolean, shape: SettingShape): unknown {
  const mayBeText = shape.accepts('string');
  if (isQuoted && mayBeText) return text;

  const word = text.trim();
  if (shape.holdsConstants) return CODE.test(word) ? text : (readLiteral(word) ?? text);
  // Next to text, a number must be written so that it could be turned back into the same text.
  if (mayBeText && ![String(Number(text)), 'true', 'false'].includes(text)) return text;
  if (!shape.accepts(BOOLEAN.test(word) ? 'boolean' : 'number')) return text;
  return readLiteral(word) ?? text;
}

function readLiteral(word: string): boolean | number | bigint | undefined {
  if (BOOLEAN.test(word)) return word.toLowerCase() === 'true';
  const number = Number(word);
  if (INTEGER.test(word)) return Number.isSafeInteger(number) ? number : BigInt(word);
  if (!DECIMAL.test(word)) return undefined;
  if (survivesDouble(word)) return number;
  throw new PenstockError(
    'config.inexact',
    'a number cannot hold this value exactly; shorten it, or quote it to keep it as text',
  );
}
