import { isAlias, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { Node, Scalar, YAMLError } from 'yaml';
import { URL_TAKES_NO_TEMPLATE } from '../../base/fixed-text.js';
import { invalidConfig } from './problem.js';

const CLEARER: Partial<Record<YAMLError['code'], string>> = {
  MULTIPLE_DOCS: 'expected one document; put the other in a file of its own',
  RESOURCE_EXHAUSTION: 'nested too deeply',
  TAB_AS_INDENT: 'YAML is indented with spaces, not tabs',
  TAG_RESOLVE_FAILED: 'tags are not supported; quote a value that starts with !',
  BAD_DQ_ESCAPE: 'unknown escape; write a backslash twice, or use single quotes',
};

export const UNQUOTED_TEMPLATE =
  "to fill in fields, write { template: '{topic}-{id}' }, with the quotes";

export const UNQUOTED_EXPRESSION =
  'inside { }, put double quotes around an expression that has a comma, a bracket or a quote';

/** Unquoted templates, and what a web page or a Chinese keyboard leaves in a line's first words. */
const SLIPS: [RegExp, string][] = [
  [/^[^\n]*\burl: +[^\s'",{]+(?<!\$)\{/, `\`url\` ${URL_TAKES_NO_TEMPLATE}`],
  [/^[^\n]*\{ *expr: +(?:[^\s"'][^\n}]*[,[]|'[^'\n]*' *[^\s'}])/, UNQUOTED_EXPRESSION],
  [/^[^\n]*\bset: +\{[^\n]*: +[^\s'",]*\{[^\s:]*\}/, UNQUOTED_TEMPLATE],
  [/^[ -]*[\w.]+: +\{[^\s{}]*\}[^\s,\]}]/, 'put quotes around text that starts with {'],
  [/^ *path: +%/, 'write a time as {time:yyyy-MM-dd}, and put quotes around the path'],
  [/^```/, 'remove the Markdown fence around the YAML'],
  [/^[ \w.:-]*[\u00a0\u3000]/, 'replace the non-breaking or full-width space with a plain one'],
  [/^[ \w.-]*\uff1a/, 'replace the full-width colon with a plain one and a space'],
];

/** One parsed YAML file, whose scalars are all still text. */
export class YamlSource {
  readonly root: Node | null;
  private readonly lines = new LineCounter();
  private readonly targets = new Map<Node, Node>();

  constructor(
    readonly file: string,
    private readonly text: string,
  ) {
    const document = parseDocument(text, {
      schema: 'failsafe',
      lineCounter: this.lines,
      prettyErrors: false,
      // The library's own check takes quadratic time and does not name the first use.
      uniqueKeys: false,
    });
    const [error] = [...document.errors, ...document.warnings];
    if (error) throw invalidConfig([`${this.placeAt(error.pos[0])}: ${this.explain(error)}`]);
    this.root = document.contents;

    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.targets.set(node, anchors.get(node.source) ?? this.dangling(node));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  /** The node that an alias stands for, or else the node itself. */
  follow(node: Node | null): Node | null {
    return (node && this.targets.get(node)) ?? node;
  }

  /** `offset` is in a scalar's text, where a variable would have moved it. */
  placeOf(node: Node | null, offset?: number): string {
    const isExact = offset !== undefined && isScalar(node) && !String(node.value).includes('${');
    return this.placeAt(isExact ? this.offsetIn(node, offset) : (node?.range?.[0] ?? 0));
  }

  /** The file has a scalar's characters in their order, among quotes, escapes and other spacing. */
  private offsetIn({ type, value, range }: Scalar, offset: number): number {
    const { text } = this;
    const [start, end] = range!;
    let next = type === 'PLAIN' ? start : start + 1;
    if (type?.startsWith('BLOCK')) next = text.indexOf('\n', start);
    const characters =
      String(value)
        .slice(0, offset + 1)
        .match(/\S/g) ?? [];
    let at = start;
    for (const character of characters) {
      at = text.indexOf(character, next);
      if (at < 0 || at >= end) return start;
      next = at + (character === "'" && type === 'QUOTE_SINGLE' ? 2 : 1);
    }
    return offset < String(value).length ? at : next;
  }

  private placeAt(offset: number): string {
    const { line, col } = this.lines.linePos(offset);
    return `${this.file}:${line}:${col}`;
  }

  private dangling(alias: Node): never {
    const message = 'this alias has no anchor before it; quote a value that starts with *';
    throw invalidConfig([`${this.placeOf(alias)}: ${message}`]);
  }

  private explain({ code, message, pos: [offset] }: YAMLError): string {
    if (this.text.startsWith('${', offset - 1)) {
      return 'inside [ ] or { }, put quotes around a value that holds ${...}';
    }
    const lineStart = offset - this.lines.linePos(offset).col + 1;
    const slip = SLIPS.find(([pattern]) => pattern.test(this.text.slice(lineStart)));
    if (slip) return slip[1];
    // After a colon, the library quotes the file, which may hold a secret there.
    return CLEARER[code] ?? message.replace(/(?<=\w): .*/s, '');
  }
}
