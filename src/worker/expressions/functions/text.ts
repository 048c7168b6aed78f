// Positions and lengths count characters, not code units, and the first is 1.
import { hash } from 'node:crypto';
import { MAX_RECORD_BYTES, tooLarge } from '../../../base/record-limits.js';
import type { Row } from '../../row.js';
import { combined, mapped, type Evaluate, type Value } from '../values.js';
import { countValue, textValue, type Builtins, type Call } from './call.js';

const HALF = /[\ud800-\udbff]/;

/** Text that no record could hold is refused before it is made. */
export function checkLength(length: number): void {
  if (length > MAX_RECORD_BYTES) throw tooLarge();
}

/** Where the text is, `count` characters after `from`. */
function after(text: string, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0 && at < text.length; left--) {
    at += text.codePointAt(at)! > 0xffff ? 2 : 1;
  }
  return at;
}

function lengthOf(text: string): number {
  if (!HALF.test(text)) return text.length;
  let length = 0;
  for (let at = 0; at < text.length; at = after(text, at, 1)) length++;
  return length;
}

/** A negative `from` counts from the end, and 0 is taken for 1. */
function substring(text: string, from: number, length: number): string {
  const skipped = from < 0 ? lengthOf(text) + from : Math.max(from - 1, 0);
  if (skipped < 0) return '';
  const start = after(text, 0, skipped);
  return text.slice(start, length === Infinity ? undefined : after(text, start, length));
}

function padder(join: (text: string, padding: string) => string): Builtins[string] {
  return (call) =>
    ofThree(call.text(0), call.count(1), call.text(2), (text, length, pad) => {
      const lacking = length - lengthOf(text);
      if (lacking <= 0 || pad === '') return substring(text, 1, length);
      checkLength(lacking);
      return join(text, substring(pad.repeat(Math.ceil(lacking / lengthOf(pad))), 1, lacking));
    });
}

function ofOne(change: (text: string) => string): Builtins[string] {
  return (call) => textValue(mapped(call.text(0), change));
}

function ofThree<B, C>(
  first: Evaluate<'text'>,
  second: (row: Row) => B | undefined,
  third: (row: Row) => C | undefined,
  compute: (text: string, b: B, c: C) => string | undefined,
): Value {
  return textValue(
    combined(first, second, (text, b, row) => {
      const c = third(row);
      return c === undefined ? undefined : compute(text, b, c);
    }),
  );
}

const textsOf = (call: Call): Evaluate<'text'>[] => call.trees.map((_, index) => call.text(index));

export const TEXT: Builtins = {
  'lower(text)': ofOne((text) => text.toLowerCase()),
  'upper(text)': ofOne((text) => text.toUpperCase()),
  'trim(text)': ofOne((text) => text.trim()),
  'ltrim(text)': ofOne((text) => text.trimStart()),
  'rtrim(text)': ofOne((text) => text.trimEnd()),
  'md5(text)': ofOne((text) => hash('md5', text)),
  'sha256(text)': ofOne((text) => hash('sha256', text)),
  'length(text)': (call) => countValue(mapped(call.text(0), lengthOf)),
  'lpad(text, length, pad)': padder((text, padding) => padding + text),
  'rpad(text, length, pad)': padder((text, padding) => text + padding),

  'substring(text, from[, length])': (call) =>
    ofThree(call.text(0), call.count(1), call.has(2) ? call.count(2) : () => Infinity, substring),
  'left(text, length)': (call) =>
    textValue(combined(call.text(0), call.count(1), (text, length) => substring(text, 1, length))),
  'right(text, length)': (call) =>
    textValue(
      combined(call.text(0), call.count(1), (text, length) =>
        text.slice(after(text, 0, lengthOf(text) - length)),
      ),
    ),

  'instr(text, part)': (call) =>
    countValue(
      combined(call.text(0), call.text(1), (text, part) => {
        const at = text.indexOf(part);
        return at < 0 ? 0 : lengthOf(text.slice(0, at)) + 1;
      }),
    ),

  'split_index(text, separator, index)': (call) =>
    ofThree(call.text(0), call.text(1), call.count(2), (text, separator, index) => {
      if (index < 0 || separator === '') return undefined;
      let start = 0;
      for (let left = index; left > 0; left--) {
        const at = text.indexOf(separator, start);
        if (at < 0) return undefined;
        start = at + separator.length;
      }
      const end = text.indexOf(separator, start);
      return text.slice(start, end < 0 ? undefined : end);
    }),

  'replace(text, old, new)': (call) =>
    ofThree(call.text(0), call.text(1), call.text(2), (text, old, fresh) => {
      if (old === '') return text;
      let { length } = text;
      for (let at = text.indexOf(old); at >= 0; at = text.indexOf(old, at + old.length)) {
        length += fresh.length - old.length;
      }
      checkLength(length);
      return text.replaceAll(old, fresh.replaceAll('$', '$$$$'));
    }),

  'concat(text, ...)'(call) {
    const readers = textsOf(call);
    return textValue((row) => {
      let joined = '';
      for (const read of readers) {
        const text = read(row);
        if (text === undefined) return undefined;
        checkLength((joined += text).length);
      }
      return joined;
    });
  },

  'concat_ws(separator, text, ...)'(call) {
    const [first, ...readers] = textsOf(call);
    return textValue(
      mapped(first!, (separator, row) => {
        let joined: string | undefined;
        for (const read of readers) {
          const text = read(row);
          if (text === undefined) continue;
          joined = joined === undefined ? text : joined + separator + text;
          checkLength(joined.length);
        }
        return joined ?? '';
      }),
    );
  },
};
