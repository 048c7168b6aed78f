import { createRequire } from 'node:module';
import type * as Peggy from 'peggy';
import { JSON_NUMBER } from '../../base/json/numbers.js';
import { FIELD, MORE_OF_FIELD, QUOTED, unquote } from '../fields/field-path.js';
import { GRAMMAR } from './grammar.js';
import { mistake, shown, type Tree } from './tree.js';

const NUMBER = String.raw`-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\p{L}\p{N}_.-])`;

/** Gives the length of the match at a place, or zero. */
function measurer(source: string): (text: string, at: number) => number {
  const pattern = new RegExp(source, 'uy');
  return (text, at) => {
    pattern.lastIndex = at;
    return pattern.test(text) ? pattern.lastIndex - at : 0;
  };
}

const isConstant = (word: string): boolean =>
  ['true', 'false', 'null'].includes(word) || JSON_NUMBER.test(word);

const TOKENS = {
  // A bracket that starts a word opens a list, so the bare form `["odd name"]` is not offered here.
  wordAt: measurer(String.raw`${NUMBER}|(?!\[)${FIELD}`),
  goesOnAt: measurer(MORE_OF_FIELD),
  quotedAt: measurer(QUOTED),
  spaceAt: measurer(String.raw`\s+`),
  isConstant,
  isField: (word: string): boolean => /^[\p{L}\p{N}_$@]/u.test(word) && !isConstant(word),
  jsonOf: (quoted: string): string => JSON.stringify(unquote(quoted)),
};

/** What people bring from SQL, JavaScript and word processors, by the text where parsing stopped. */
const SLIPS: [string, string][] = [
  ['(?<=<)>', 'write != for "not equal"'],
  ['=[<>]', 'write <= or >='],
  ['(?<=!=)=', 'write != with one ='],
  ['==(?!=)', 'put the first comparison in brackets'],
  ['=', 'write == to compare'],
  ['--', 'an expression has no comments'],
  ["(?<=')'", String.raw`write a quote in text as \'`],
  [String.raw`(?<=\bcase\s+)(?!when\b)\S`, 'write case when a == 1 then'],
  [String.raw`(?:from|for)\b`, 'part arguments with commas, as in substring(a, 2, 3) or year(a)'],
  [
    String.raw`(?<=\binterval\s+)'`,
    'count in seconds: to_timestamp_ltz(unix_timestamp(a) + 60, 0)',
  ],
  [String.raw`is\b`, 'write == null or != null'],
  [String.raw`(?:not\s+)?[ir]?like\b`, 'write contains, startsWith, endsWith or matches'],
  [String.raw`(?:not\s+)?between\b|[<>]`, 'join two comparisons with `and`: a >= 1 and a <= 5'],
  [String.raw`\?`, 'write if(condition, a, b) or coalesce(a, b)'],
  ['`', 'write a name with odd characters as value["odd name"]'],
  ['[‘’“”]', 'use plain quotes'],
  [`(?!${QUOTED})['"]`, 'this quote is not closed'],
];

const tokenAt = measurer(String.raw`${QUOTED}|${FIELD}|[=!<>&|]+|[^]`);

let parser: Peggy.Parser | undefined;

/** Making the parser takes time and memory, which workers are spared by the trees in their plan. */
export function parseExpression(text: string): Tree {
  parser ??= (createRequire(import.meta.url)('peggy') as typeof Peggy).generate(GRAMMAR);
  try {
    return parser.parse(text, TOKENS) as Tree;
  } catch (error) {
    if (!(error instanceof parser.SyntaxError)) throw error;
    const { location, expected, message } = error;
    const { offset } = location.start;
    throw mistake(text, offset, expected ? explain(text, offset, expected) : message);
  }
}

function explain(text: string, offset: number, expected: Peggy.parser.Expectation[]): string {
  const slip = SLIPS.find(([source]) => {
    const pattern = new RegExp(source, 'iuy');
    pattern.lastIndex = offset;
    return pattern.test(text);
  });
  if (slip) return slip[1];
  const names = new Set(
    expected.flatMap((one) =>
      one.type === 'literal' ? `\`${one.text}\`` : one.type === 'other' ? one.description : [],
    ),
  );
  const wanted = names.has('a field') ? ['a field', 'a number', "'quoted text'"] : [...names];
  const token = text.slice(offset, offset + tokenAt(text, offset));
  const choices = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(wanted);
  return `expected ${choices || 'no more'}, but ${token ? `found ${shown(token)}` : 'it ends'}`;
}
