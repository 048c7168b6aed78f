// Parts of text that a regular expression or a URL's syntax finds.
import { unescape } from 'node:querystring';
import { Searcher } from '../patterns.js';
import { combined, mapped } from '../values.js';
import { textValue, type Builtins } from './call.js';

/** After RFC 3986, appendix B. Unlike `URL`, it takes `/search?q=1`, and changes no part. */
const URL_PARTS = /^(?:([^:/?#]+):)?(?:\/\/([^/?#]*))?(([^?#]*)(?:\?([^#]*))?)(?:#(.*))?$/s;
const GROUPS = { PROTOCOL: 1, AUTHORITY: 2, HOST: 2, FILE: 3, PATH: 4, QUERY: 5, REF: 6 };

function hostOf(authority: string): string {
  const host = authority.slice(authority.lastIndexOf('@') + 1);
  const colon = host.lastIndexOf(':');
  return colon > host.lastIndexOf(']') ? host.slice(0, colon) : host;
}

function parameterOf(query: string, name: string): string | undefined {
  const at = `&${query}`.indexOf(`&${name}=`);
  if (at < 0) return undefined;
  const start = at + name.length + 1;
  const end = query.indexOf('&', start);
  return query.slice(start, end < 0 ? undefined : end);
}

export const SEARCHES: Builtins = {
  'regexp_extract(text, pattern[, group])'(call) {
    const searcher = new Searcher(call.trees[1]!, call.parts);
    if (searcher.groups > 0 && !call.has(2)) {
      throw call.mistake(1, 'add which group to take: 1 for the first, or 0 for the whole match');
    }
    const group = call.has(2) ? call.fixedCount(2, 0, searcher.groups) : 0;
    return textValue(mapped(call.text(0), (text) => searcher.extract(text, group)));
  },

  'regexp_replace(text, pattern, new)'(call) {
    const searcher = new Searcher(call.trees[1]!, call.parts);
    const fresh = call.fixedText(2, 'the new text');
    if (searcher.groups > 0 && /\\\d|(?<!\\)\$[{<]/.test(fresh)) {
      throw call.mistake(2, 'write a group by its number, as $1');
    }
    // Text and a group's number in turn.
    const pieces = fresh.split(/(?<!\\)\$(\d)/);
    const parts = pieces.map((piece, at) => (at % 2 ? +piece : piece.replaceAll('\\$', '$')));
    const unknown = parts.find((part) => typeof part === 'number' && part > searcher.groups);
    if (unknown) throw call.mistake(2, `there is no group ${unknown}. For a dollar, write \\$`);
    return textValue(mapped(call.text(0), searcher.replacer(parts)));
  },

  'parse_url(url, part[, name])'(call) {
    const part = call.fixedText(1, 'a part of a URL').toUpperCase();
    if (!Object.hasOwn(GROUPS, part)) {
      throw call.mistake(1, `the parts of a URL are ${Object.keys(GROUPS).join(', ')}`);
    }
    if (call.has(2) && part !== 'QUERY') throw call.mistake(2, "only 'QUERY' takes a name");
    const group = GROUPS[part as keyof typeof GROUPS];
    const read = mapped(call.text(0), (url) => URL_PARTS.exec(url)![group]);
    if (call.has(2)) return textValue(combined(read, call.text(2), parameterOf));
    return textValue(part === 'HOST' ? mapped(read, hostOf) : read);
  },

  'url_decode(text)': (call) =>
    textValue(mapped(call.text(0), (text) => unescape(text.replaceAll('+', ' ')))),
};
