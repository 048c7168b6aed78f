import { errorMaker } from '../../base/errors.js';
import { hasPlaceholder } from '../../base/fixed-text.js';
import { UNPRINTABLE } from '../../base/printable.js';
import type { SourceTable } from '../../formats/change.js';
import { parseFieldPath, type FieldPath } from '../fields/field-path.js';
import { parseTemplate } from '../fields/template.js';
import { parseTimePattern, type PatternPart } from '../time/pattern.js';

const badPath = errorMaker('config.path');

export interface FieldPart {
  field: FieldPath;
  /** The character that parts this value from another in the same name, or ''. */
  separator: string;
  /** Set for `{source:table}` and `{source:namespace}`, which are no fields. */
  source?: keyof SourceTable;
}

export type PathPart = { literal: string } | { time: PatternPart[] } | FieldPart;

/** Other tools' `${field}`, `%{field}` and `!{field}`, which would leave their first character. */
const MARKED_PLACEHOLDER = /[$%#!]$/;
const TIME_PATTERN = /^(yyyy|YYYY)([-_.]*(MM|mm|dd|DD|HH))*$/;
const SOURCE_PARTS = ['namespace', 'table'] as const;
const OWN_SYNTAX = 'write a field as {country}, and a time as {time:yyyy-MM-dd}';

export function parsePathTemplate(template: string): PathPart[] {
  const parts = parseTemplate(template.replace(/^\/|\/$/g, '')).map((part): PathPart => {
    if ('literal' in part) return part;
    const { placeholder } = part;
    if (/^time:?$/.test(placeholder))
      throw badPath('{time} needs a pattern, as in {time:yyyy-MM-dd}');
    if (placeholder.startsWith('time:')) return { time: parseTimePattern(placeholder.slice(5)) };
    if (placeholder.startsWith('source:')) return sourcePart(placeholder);
    if (TIME_PATTERN.test(placeholder)) {
      throw badPath(
        `${OWN_SYNTAX}. For a field named ${placeholder}, write {value.${placeholder}}`,
      );
    }
    return { field: parseFieldPath(placeholder), separator: '' };
  });
  checkFixedText(parts);
  parts.forEach((part, index) => {
    if ('literal' in part && isForeign(part.literal, index < parts.length - 1)) {
      throw badPath(`\`${part.literal}\` would be in every folder's name as it is; ${OWN_SYNTAX}`);
    }
    if ('field' in part) part.separator = separatorBefore(parts.slice(index + 1));
  });
  return parts;
}

function sourcePart(text: string): FieldPart {
  const source = SOURCE_PARTS.find((name) => text === `source:${name}`);
  if (!source) throw badPath(`{${text}} is neither {source:namespace} nor {source:table}`);
  return { field: { ...parseFieldPath(source), text }, separator: '', source };
}

/** A doubled brace is one of our own, unless a pair of them stands around a name. */
function isForeign(literal: string, isBeforePlaceholder: boolean): boolean {
  if (isBeforePlaceholder && MARKED_PLACEHOLDER.test(literal)) return true;
  return /\{.+\}/.test(literal) || hasPlaceholder(literal.replace(/[{}]/g, ''));
}

/** How many of a folder's last names come after the last that has a time in it. */
export function segmentsAfterTime(template: string): number {
  const parts = parsePathTemplate(template);
  const lastTime = parts.findLastIndex((part) => 'time' in part);
  return lastTime < 0 ? 0 : outlineOf(parts.slice(lastTime + 1)).length - 1;
}

/** The path's names, with `value` for each value, or `topic` if it is that. */
export function outlineOf(parts: readonly PathPart[], value = '0', topic = value): string[] {
  const texts = parts.map((part) => {
    if ('field' in part) return part.field.root === 'topic' ? topic : value;
    if ('literal' in part) return part.literal;
    return part.time.map((token) => (typeof token === 'string' ? token : value)).join('');
  });
  return texts.join('').split('/');
}

function checkFixedText(parts: readonly PathPart[]): void {
  if (parts.length === 0) return;
  for (const segment of outlineOf(parts)) {
    if (segment === '') throw badPath('a folder has no name');
    if (/^[_.]/.test(segment)) {
      throw badPath('a folder may not start with _ or . since readers would skip it');
    }
    if (segment.includes('\\') || UNPRINTABLE.test(segment))
      throw badPath('use / between folders, and no \\, line break or control character');
  }
}

/** Keeps `{a}-{b}` reversible: `x-y` and `z` must not share a folder with `x` and `y-z`. */
function separatorBefore(rest: readonly PathPart[]): string {
  const next = rest.find((part) =>
    'literal' in part
      ? part.literal.includes('/')
      : 'field' in part && part.field.root !== 'partition',
  );
  if (!next || !('field' in next)) return '';
  const first = rest[0]!;
  const [separator] = 'literal' in first ? first.literal : '';
  if (separator === undefined || /[%0-9A-F]/.test(separator)) {
    throw badPath(`put a separator such as - or / after the field before {${next.field.text}}`);
  }
  return separator;
}
