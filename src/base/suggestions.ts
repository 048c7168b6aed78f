import { distance } from 'fastest-levenshtein';

const MAX_LENGTH = 250;
const MAX_SLIPS = 2;
/** In a shorter name, a second slip makes another word. */
const LETTERS_PER_SLIP = 4;

/** The known name that `name` is a misspelling of. A guess from further away would mislead. */
export function likelyMeant(name: string, known: Iterable<string>): string | undefined {
  const written = plain(name);
  let least = Math.min(MAX_SLIPS, Math.floor((written.length + 1) / LETTERS_PER_SLIP)) + 1;
  let meant: string | undefined;
  for (const other of known) {
    const slips = slipsBetween(written, plain(other));
    if (slips < least) [least, meant] = [slips, other];
  }
  return meant;
}

/** Ends a sentence that says that `name` is unknown: with a question, or else with `otherwise`. */
export function didYouMean(name: string, known: Iterable<string>, otherwise = ''): string {
  const meant = likelyMeant(name, known);
  return meant === undefined ? otherwise : `; did you mean "${meant}"?`;
}

function plain(name: string): string {
  return name.slice(0, MAX_LENGTH).toLowerCase().replace(/[-_.]/g, '');
}

/** Two letters that changed places are one slip. */
function slipsBetween(a: string, b: string): number {
  const at = a.split('').findIndex((letter, index) => letter !== b[index]);
  const isSwap = at >= 0 && a.slice(0, at) + a[at + 1] + a[at] + a.slice(at + 2) === b;
  return isSwap ? 1 : distance(a, b);
}
