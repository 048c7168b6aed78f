import { Kind, type JsonNode } from '../../base/json/view.js';
import { elementOf, isScalar, memberOf, type ColumnType } from '../columns/types.js';
import type { OutputRecord } from '../encoder.js';

/** The type that a value had at its source, wherever steps have moved it. A name has its object's. */
export type SourceOf = (node: JsonNode) => ColumnType | undefined;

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
    const { json, schema } = record;
    if (!schema) return NO_SOURCE;
    let types: Map<unknown, unknown> | undefined;

    const note = (node: JsonNode, type: ColumnType): void => {
      const trusted = this.trustedPart(type);
      const kind = json.kind(node);
      types!.set(node, trusted);
      if (kind < Kind.Array || isScalar(type)) return;
      for (let index = 0, count = json.count(node); index < count; index++) {
        const value = json.valueAt(node, index);
        const name = kind === Kind.Object ? json.nameAt(node, index) : undefined;
        if (name !== undefined) types!.set(name, type);
        const text = type.kind === 'struct' ? json.text(name!) : '';
        const inner = elementOf(type) ?? memberOf(type, text);
        const isTold = !json.isAbsent(value) || elementOf(type) || memberOf(trusted, text);
        if (inner && isTold) note(value, inner);
      }
    };

    return (node) => {
      types ??= json.memoFor(this) ?? new Map();
      if (types.size === 0) note(record.sourceRoot(), schema.type);
      return types.get(node) as ColumnType | undefined;
    };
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
