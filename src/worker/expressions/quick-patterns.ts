// RE2 finds groups many times more slowly than JavaScript's engine. That one backtracks, but where
// only single characters repeat, its worst case is known from the length of the text.

/** A few milliseconds. */
const MAX_STEPS = 4e6;
const MAX_LENGTH = 16_384;

const ESCAPE = String.raw`\\(?:[dDwWsStnr]|[^\p{L}\p{N}])`;
const CHARACTER = String.raw`${ESCAPE}|\[\^?(?:${ESCAPE}|[^\\[\]])+\]|[^\\[\]{}()|?*+^$]`;
const REPEAT = String.raw`(?:[*+?]|\{[1-9]\d?(?:,(?:[1-9]\d?)?)?\})\??`;
/** All that both engines read alike. A group may not repeat. */
const TOKEN = new RegExp(String.raw`(${CHARACTER})(${REPEAT})?|\((?:\?:)?|[)|^$]|\\b`, 'guy');

/** The same pattern for JavaScript, if it is simple, and the longest text that it is safe on. */
export function quickPattern(source: string): { pattern: RegExp; maxLength: number } | undefined {
  let [taken, own, ways, loops] = [0, '', 1, 0];
  for (const [token, character, repeat = ''] of source.matchAll(TOKEN)) {
    taken += token.length;
    own += character === undefined ? token : translated(character) + repeat;
    if (token === '|' || repeat.startsWith('?')) ways *= 2;
    else if (/[*+,]/.test(repeat)) loops++;
    else if (repeat) ways *= parseInt(repeat.slice(1)) / 8 + 1;
  }
  if (taken < source.length) return undefined;
  // The start and the end of each loop lie in order, anywhere in the text.
  const steps = (length: number): number => {
    let places = ways * (1 + source.length / 8);
    for (let count = 1; count <= loops + 1; count++) places *= (length + count) / count;
    return places;
  };
  let maxLength = MAX_LENGTH;
  while (maxLength > 0 && steps(maxLength) > MAX_STEPS) maxLength = Math.floor(0.9 * maxLength);
  try {
    return maxLength > 0 ? { pattern: new RegExp(own, 'gu'), maxLength } : undefined;
  } catch {
    // Such as `[\w-.]`, which only RE2 takes.
    return undefined;
  }
}

/** JavaScript refuses needless escapes, such as `\-`. */
function translated(character: string): string {
  if (character === '.') return String.raw`[^\n]`;
  return character.replace(/\\(.)/gsu, (escape, letter: string) =>
    /\p{L}/u.test(letter) ? escape : `\\u{${letter.codePointAt(0)!.toString(16)}}`,
  );
}
