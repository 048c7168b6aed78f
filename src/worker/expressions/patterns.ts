import { createRequire } from 'node:module';
import type * as Re2 from 're2js';
import { messageOf } from '../../base/errors.js';
import { checkLength } from './functions/text.js';
import { quickPattern } from './quick-patterns.js';
import type { Tree } from './tree.js';
import { constantOf, type Parts } from './values.js';

const MAX_QUICK_TEMPLATE = 256;

/** RE2 takes linear time. With JavaScript's own engine, one value could hang a partition. */
export function patternOf(tree: Tree, parts: Parts): Re2.RE2JS {
  const source = constantOf(tree);
  if (typeof source !== 'string') {
    throw parts.mistake(tree, 'expected a regular expression in quotes');
  }
  const { RE2JS } = createRequire(import.meta.url)('re2js') as typeof Re2;
  try {
    return RE2JS.compile(RE2JS.translateRegExp(source));
  } catch (error) {
    const why = `${messageOf(error)}. The syntax is RE2's: no look-around or backreferences`;
    throw parts.mistake(tree, why);
  }
}

/** Text, and the numbers of groups to put between. */
type Replacement = (string | number)[];

/** Finds a pattern's groups, with the faster engine where that is safe. */
export class Searcher {
  readonly groups: number;
  private readonly matcher: Re2.Matcher;
  private readonly quick: RegExp | undefined;
  private readonly maxQuickLength: number;

  constructor(tree: Tree, parts: Parts) {
    this.matcher = patternOf(tree, parts).matcher('');
    this.groups = this.matcher.groupCount();
    const quick = quickPattern(constantOf(tree) as string);
    this.quick = quick?.pattern;
    this.maxQuickLength = quick?.maxLength ?? -1;
  }

  /** Of the first match. */
  extract(text: string, group: number): string | undefined {
    const { matcher, quick } = this;
    if (text.length <= this.maxQuickLength) {
      quick!.lastIndex = 0;
      return quick!.exec(text)?.[group];
    }
    matcher.resetMatcherInput(text);
    return matcher.find() ? (matcher.group(group) ?? undefined) : undefined;
  }

  /** Gives a function that replaces every match. */
  replacer(replacement: Replacement): (text: string) => string {
    const { matcher, quick } = this;
    const template = replacement
      .map((part) => {
        if (typeof part === 'string') return part.replaceAll('$', '$$$$');
        return part === 0 ? '$&' : `$0${part}`;
      })
      .join('');
    // The result of a long template could outgrow a record before it is checked.
    const maxQuickLength = template.length <= MAX_QUICK_TEMPLATE ? this.maxQuickLength : -1;
    return (text) => {
      if (text.length <= maxQuickLength) return text.replace(quick!, template);
      matcher.resetMatcherInput(text);
      let result = '';
      let done = 0;
      for (; matcher.find(); done = matcher.end()) {
        result += text.slice(done, matcher.start());
        for (const part of replacement) {
          result += typeof part === 'string' ? part : (matcher.group(part) ?? '');
          checkLength(result.length);
        }
      }
      return result + text.slice(done);
    };
  }
}
