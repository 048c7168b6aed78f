import * as Char from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import * as Numbers from '../../base/json/numbers.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { LONG_DIGITS, SURE_DOUBLE_DIGITS } from './numbers.js';
import type { PlainValues } from './plain.js';
import { Way } from './ways.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { False: FALSE, Number: NUMBER, String: STRING, True: TRUE } = Kind;
const { Boolean: AS_BOOLEAN, Double: AS_DOUBLE, Int: AS_INT, Long: AS_LONG } = Way;
const { String: AS_STRING } = Way;
const { MINUS, ZERO } = Char;
const { digitsValue, shortNumberOf } = Numbers;
const [EXACT_DIGITS, MOST_DIGITS] = [SURE_DOUBLE_DIGITS, LONG_DIGITS];
/** A longer string is copied faster by the runtime. */
const SHORT_STRING = 160;
const NINE = ZERO + 9;

/** A short way to what `putScalar` does with most values. False, with nothing done, for the rest. */
export const putUsual = (
  json: JsonDocument,
  node: JsonNode,
  way: number,
  out: PlainValues,
): boolean => {
  const kind = json.kind(node);
  const start = json.start(node);
  const end = json.end(node);
  if (kind === STRING) {
    if (way !== AS_STRING || json.isEscaped(node) || end - start > SHORT_STRING) return false;
    out.bytes(json.viewsOf(node), start + 1, end - 1);
  } else if (kind !== NUMBER) {
    if (way !== AS_BOOLEAN || (kind !== TRUE && kind !== FALSE)) return false;
    out.byte(kind === TRUE ? 1 : 0);
  } else if (way === AS_LONG) {
    return json.isInteger(node) && putLong(json.wordsOf(node), start, end, out);
  } else if (way === AS_DOUBLE || way === AS_INT) {
    const value = shortNumberOf(json, node);
    if (way === AS_DOUBLE && !Number.isNaN(value)) out.double(value);
    else if (way === AS_INT && (value | 0) === value) out.int32(value);
    else return false;
  } else {
    return false;
  }
  return true;
};

const putLong = (words: DataView, start: number, end: number, out: PlainValues): boolean => {
  const isNegative = words.getUint8(start) === MINUS;
  const first = isNegative ? start + 1 : start;
  const digits = end - first;
  if (digits <= EXACT_DIGITS) {
    const value = digitsValue(words, first, end);
    out.long(isNegative ? -value : value);
    return true;
  }
  // 2 to the power of 63 has 19 digits, and starts with a nine.
  if (digits > MOST_DIGITS || (digits === MOST_DIGITS && words.getUint8(first) === NINE))
    return false;
  const sign = isNegative ? -1 : 1;
  const high = digitsValue(words, first, end - 8);
  out.int64(sign * high, 1e8, sign * digitsValue(words, end - 8, end));
  return true;
};
