import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { elementOf, isScalar, memberOf, type ColumnType } from '../columns/types.js';
import type { OutputRecord } from '../encoder.js';
import { Copies } from './copies.js';

/**
 * The type that a value had at its source, wherever steps have moved it. A name has its object's.
 * Given the value's name, or '' if it has none, it also finds a module's copies, which is slower.
 */
export type SourceOf = (node: JsonNode, name?: string) => ColumnType | undefined;

type Visit = (node: JsonNode, type: ColumnType, name?: string) => void;

export const NO_SOURCE: SourceOf = () => undefined;

const wordsOf = (text: string): string[] => text.split(/[^\p{L}\p{N}]+/u);

/** Finds source types by the nodes that steps share when they move a value. */
export class Sources {
  private readonly retyped: Set<string>;
  private readonly trusted = new WeakMap<ColumnType, ColumnType>();

  /** @param retyped The fields that steps give another type, as the config writes them. */
  constructor(retyped: string[]) {
    this.retyped = new Set(retyped.flatMap(wordsOf));
  }

  /** It walks the source only when asked. */
  of(record: OutputRecord): SourceOf {
    const { json, schema, types: computed } = record;
    if (!schema) return computed?.size ? (node) => computed.get(node) : NO_SOURCE;
    let memo: Map<unknown, unknown> | undefined;
    const walk = (visit: Visit): void =>
      this.walk(json, record.sourceRoot(), schema.type, '', visit);

    return (node, name) => {
      const types = (memo ??= json.memoFor(this) ?? new Map<unknown, unknown>());
      if (types.size === 0) walk((one, type) => types.set(one, type));
      const type = (types.get(node) as ColumnType | undefined) ?? computed?.get(node);
      if (type || name === undefined || !record.edited || json.kind(node) >= Kind.Array)
        return type;
      if (!types.has(Copies)) {
        const copies = new Copies(json);
        walk((one, type, name) => {
          if (name !== undefined && json.kind(one) < Kind.Array) copies.add(name, one, type);
        });
        types.set(Copies, copies);
      }
      return (types.get(Copies) as Copies).typeOf(name, node);
    };
  }

  private walk(
    json: JsonDocument,
    node: JsonNode,
    type: ColumnType,
    name: string,
    visit: Visit,
  ): void {
    const trusted = this.trustedPart(type);
    const kind = json.kind(node);
    visit(node, trusted, name);
    if (kind < Kind.Array || isScalar(type)) return;
    for (let index = 0, count = json.count(node); index < count; index++) {
      const value = json.valueAt(node, index);
      if (kind === Kind.Object) visit(json.nameAt(node, index), type);
      const member = type.kind === 'struct' ? json.text(json.nameAt(node, index)) : '';
      const inner = elementOf(type) ?? memberOf(type, member);
      const isTold = !json.isAbsent(value) || elementOf(type) || memberOf(trusted, member);
      if (inner && isTold) this.walk(json, value, inner, member, visit);
    }
  }

  /**
   * What a type says of values that are not there. A null passes `cast` or `hash` as it is, and
   * must not give its column a type that no later value will have.
   */
  private trustedPart(type: ColumnType): ColumnType {
    if (this.retyped.size === 0 || isScalar(type)) return type;
    let part = this.trusted.get(type);
    if (part) return part;
    if (type.kind === 'struct') {
      const fields = type.fields
        .filter(({ name }) => !wordsOf(name).every((word) => this.retyped.has(word)))
        .map(({ name, type }) => ({ name, type: this.trustedPart(type) }));
      part = { ...type, fields };
    } else {
      part = { ...type, element: this.trustedPart(type.element) };
    }
    this.trusted.set(type, part);
    return part;
  }
}

/** Null, `[]` and `{}` tell no type, and nor does what holds only them. */
export function tellsType(json: JsonDocument, node: JsonNode, sourceOf: SourceOf): boolean {
  const kind = json.kind(node);
  if ((kind !== Kind.Null && kind < Kind.Array) || hasLeaf(sourceOf(node))) return true;
  for (let index = kind === Kind.Null ? 0 : json.count(node); --index >= 0;) {
    if (tellsType(json, json.valueAt(node, index), sourceOf)) return true;
  }
  return false;
}

function hasLeaf(type: ColumnType | undefined): boolean {
  if (type?.kind === 'struct') return type.fields.some((field) => hasLeaf(field.type));
  return !!type && (isScalar(type) || hasLeaf(type.element));
}
