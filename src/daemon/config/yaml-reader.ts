import { isMap, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from 'yaml';
import { messageOf } from '../../base/errors.js';
import { formatPath, formatProblem, invalidConfig, type Path } from './problem.js';
import { readScalar } from './scalars.js';
import type { SettingShape } from './shape.js';
import { strayKey } from './stray-key.js';
import { UNQUOTED_EXPRESSION, UNQUOTED_TEMPLATE, type YamlSource } from './yaml-source.js';

const MAX_DEPTH = 100;
// Aliases count each time they are used, which is what bounds a file that multiplies itself.
const MAX_VALUES = 500_000;
const MAX_CHARACTERS = 32_000_000;

const EMPTY = /^(|~|null|Null|NULL)$/;

interface Entry {
  key: Node;
  value: Node | null;
}

/** Turns a YAML file into plain data for a schema to check, and remembers where each value was. */
export class YamlReader {
  readonly data: unknown;
  readonly problems: string[] = [];
  private readonly nodes = new Map<string, Node | null>();
  private values = 0;
  private characters = 0;

  constructor(
    readonly source: YamlSource,
    shape: SettingShape,
    private readonly expand: (text: string) => string,
  ) {
    this.data = this.read(source.root, [], shape);
  }

  has(path: Path): boolean {
    return this.nodes.has(formatPath(path));
  }

  /** Where a setting is, or where the nearest one around it is. `offset` is in its text. */
  placeOf(path: Path, offset?: number): string {
    if (path.length > 0 && !this.has(path)) return this.placeOf(path.slice(0, -1));
    return this.source.placeOf(this.nodes.get(formatPath(path)) ?? this.source.root, offset);
  }

  private read(written: Node | null, path: Path, shape: SettingShape): unknown {
    this.count(written, path.length);
    const node = this.source.follow(written);
    if (isMap(node)) return this.readMap(node, path, shape);
    if (!isSeq<Node>(node)) return this.readScalar(node as Scalar<string> | null, path, shape);

    const itemShape = shape.item;
    return node.items.map((item, index) => {
      this.nodes.set(formatPath([...path, index]), item);
      return this.read(item, [...path, index], itemShape);
    });
  }

  private readMap(map: YAMLMap, path: Path, shape: SettingShape): Record<string, unknown> {
    const result: Record<string, unknown> = {};
    for (const [name, { key, value }] of this.entriesOf(map, path, path.length)) {
      const child = shape.child(name);
      if (name === '__proto__') {
        this.report(key, path, '__proto__ cannot be a key; write the field as value.__proto__');
      } else if (child.branches.length === 0 && shape.accepts('object')) {
        const isPlaceholder = map.flow && value === null && shape.accepts('string');
        const slip = 'expr' in result ? UNQUOTED_EXPRESSION : unquoted(shape);
        this.report(key, path, isPlaceholder ? slip : strangeKey(name, shape));
      } else {
        this.nodes.set(formatPath([...path, name]), isScalar(value) ? value : key);
        result[name] = this.read(value, [...path, name], child);
      }
    }
    return result;
  }

  /** A mapping's own entries, over those that it merges in with `<<`. */
  private entriesOf(map: YAMLMap, path: Path, depth: number): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const merged: (Node | null)[] = [];
    for (const { key, value } of map.items as Entry[]) {
      this.count(key, depth);
      const name = isScalar(key) ? String(key.value) : undefined;
      const earlier = name === undefined ? undefined : entries.get(name);
      if (name === undefined) {
        const why = 'expected a name as the key; quote text that starts with { or [';
        this.report(key, path, path.at(-2) === 'set' ? UNQUOTED_TEMPLATE : why);
      } else if (name === '<<') {
        const target = this.source.follow(value);
        merged.push(...(isSeq<Node>(target) ? target.items : [value]));
      } else if (earlier) {
        this.report(key, [...path, name], `already set at ${this.source.placeOf(earlier.key)}`);
      } else {
        entries.set(name, { key, value });
      }
    }
    for (const node of merged) {
      this.count(node, depth);
      const other = this.source.follow(node);
      if (!isMap(other)) this.report(node, path, 'expected a mapping after <<');
      for (const [name, entry] of isMap(other) ? this.entriesOf(other, path, depth + 1) : []) {
        if (!entries.has(name)) entries.set(name, entry);
      }
    }
    return entries;
  }

  private readScalar(node: Scalar<string> | null, path: Path, shape: SettingShape): unknown {
    const isQuoted = node !== null && (node.type !== 'PLAIN' || node.tag !== undefined);
    if (node === null || (!isQuoted && EMPTY.test(node.value))) return emptyValue(shape);
    try {
      return readScalar(this.expand(node.value), isQuoted, shape);
    } catch (error) {
      this.report(node, path, messageOf(error));
      return undefined;
    }
  }

  private count(node: Node | null, depth: number): void {
    const target = this.source.follow(node);
    if (isScalar(target)) this.characters += String(target.value).length;
    let excess: string | undefined;
    if (depth > MAX_DEPTH) excess = `nested more than ${MAX_DEPTH} levels deep`;
    if (++this.values > MAX_VALUES || this.characters > MAX_CHARACTERS) {
      excess = `more than ${MAX_VALUES} keys and values, or ${MAX_CHARACTERS} characters, with aliases written out`;
    }
    if (excess) throw invalidConfig([`${this.source.placeOf(node)}: ${excess}`]);
  }

  private report(node: Node | null, path: Path, message: string): void {
    this.problems.push(formatProblem(this.source.placeOf(node), { path, message }));
  }
}

/** A section whose lines are all commented out is empty. Elsewhere, nothing stays null. */
function emptyValue(shape: SettingShape): unknown {
  if (shape.accepts('string')) return null;
  if (shape.accepts('array')) return [];
  return shape.accepts('object') ? {} : null;
}

/** YAML takes `{id}` for a mapping. */
function unquoted(shape: SettingShape): string {
  return shape.keys.includes('template')
    ? UNQUOTED_TEMPLATE
    : 'put quotes around text that starts with {';
}

function strangeKey(written: string, shape: SettingShape): string {
  if (/^\s/.test(written)) return 'indent with plain spaces, not non-breaking or full-width ones';
  // In `password:secret`, a missing space makes the value part of the key.
  const [name = ''] = written.slice(0, 100).split(/[:=\s]/);
  if (shape.keys.includes(name)) return `expected a colon and a space after "${name}"`;
  return strayKey(name, shape);
}
