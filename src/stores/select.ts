import { minimatch } from 'minimatch';
import { LAST_CHARACTER } from './keys.js';
import { formatLocation, parseLocation } from './location.js';
import type { Store, StoredObject } from './store.js';

const WILDCARD = /[*?[{]/;
const GLOB_OPTIONS = { noext: true, nonegate: true, nocomment: true, noglobstar: true, dot: true };

export function isPattern(name: string): boolean {
  return WILDCARD.test(name);
}

/**
 * Splits a URL into a folder that can be opened as a store, and the names below it. There is at
 * least one name, unless the URL is a whole bucket, because the last may be an object's.
 */
export function splitSelection(url: string): { folderUrl: string; pattern: string[] } {
  const location = parseLocation(url);
  const path = location.scheme === 'file' ? location.directory : location.prefix;
  const names = path.split('/').filter((name) => name !== '');
  const firstWild = names.findIndex((name) => WILDCARD.test(name));
  // With no wildcard the index is -1, which splits off the last name.
  const pattern = names.splice(firstWild);
  const folder = names.map((name) => `${name}/`).join('');
  const parent =
    location.scheme === 'file'
      ? { ...location, directory: `/${folder}` }
      : { ...location, prefix: folder };
  return { folderUrl: formatLocation(parent), pattern };
}

/** In order, the objects that `pattern` matches and those in the folders that it matches. */
export async function* selectObjects(
  store: Pick<Store, 'list'>,
  pattern: string[],
): AsyncGenerator<StoredObject> {
  const matchers = pattern.map(matcherFor);
  const [first = ''] = pattern;
  const isLiteral = first !== '' && !WILDCARD.test(first);
  if (isLiteral) {
    // An object sorts before all others that start with its name, so one entry settles it.
    for await (const object of store.list(first, { pageSize: 1 })) {
      if (object.key === first) yield object;
      break;
    }
  }

  const prefix = isLiteral ? `${first}/` : first.split(WILDCARD)[0]!;
  for (let after: string | undefined = ''; after !== undefined;) {
    const listing = store.list(prefix, { after });
    after = undefined;
    for await (const object of listing) {
      const { key } = object;
      const names = key.split('/');
      const miss = names.findIndex((name, depth) => !(matchers[depth] ?? isVisible)(name));
      // A key that ends with a slash is a console's marker for an empty folder.
      if (miss < 0 && names.length >= matchers.length && !key.endsWith('/')) yield object;
      // The log can hold millions of entries, so a hidden folder is jumped over.
      if (miss >= 0 && miss < names.length - 1 && !isVisible(names[miss]!)) {
        const end = `${names.slice(0, miss + 1).join('/')}/${LAST_CHARACTER}`;
        if (key.startsWith(end)) continue;
        after = end;
        break;
      }
    }
  }
}

/** Hadoop and the engines built on it skip the other names. */
function isVisible(name: string): boolean {
  return !name.startsWith('_') && !name.startsWith('.');
}

/** A hidden name matches only a pattern that starts as it does. */
function matcherFor(glob: string): (name: string) => boolean {
  if (!WILDCARD.test(glob)) return (name) => name === glob;
  const matches = minimatch.filter(glob, GLOB_OPTIONS);
  return (name) => matches(name) && (isVisible(name) || !isVisible(glob));
}
