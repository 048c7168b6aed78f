import { PenstockError } from '../base/errors.js';

/** The folder, below a sink's URL, that holds Penstock's own objects. */
export const OWN_FOLDER = '_penstock/';

/** Put after a prefix, this sorts after every key that has the prefix. */
export const LAST_CHARACTER = '\u{10FFFF}';

/** Refuses a key that could leave the sink's URL, or that a store would file under another name. */
export function checkKey(key: string): void {
  if (/(^|\/)\.\.?(\/|$)|^[/\\]|^$|\0|\p{Surrogate}/u.test(key)) {
    throw new PenstockError('store.bad-name', `${JSON.stringify(key)} cannot name an object`);
  }
}

/** Orders keys by their UTF-8 bytes, as OSS does. */
export function compareKeys(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    // `<` compares UTF-16 units, which would put emoji before U+E000 to U+FFFF.
    if (a.charCodeAt(i) !== b.charCodeAt(i)) return a.codePointAt(i)! - b.codePointAt(i)!;
  }
  return a.length - b.length;
}
