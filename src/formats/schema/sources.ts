import { Kind, type JsonNode } from '../../base/json/view.js';
import { elementOf, memberOf, type ColumnType } from '../columns/types.js';
import type { OutputRecord } from '../encoder.js';

/** The type that a value had at its source, wherever steps have moved it. */
export type SourceOf = (node: JsonNode) => ColumnType | undefined;

export const NO_SOURCE: SourceOf = () => undefined;

/** Steps share the nodes of the values that they move. It walks the source only when asked. */
export function sourcesOf(record: OutputRecord): SourceOf {
  const { json, schema } = record;
  if (!schema) return NO_SOURCE;
  let types: Map<unknown, unknown> | undefined;

  function note(node: JsonNode, type: ColumnType | undefined): void {
    if (!type) return;
    types!.set(node, type);
    const kind = json.kind(node);
    if (kind < Kind.Array || type.kind === 'json') return;
    for (let index = 0, count = json.count(node); index < count; index++) {
      const name = type.kind === 'struct' ? json.text(json.nameAt(node, index)) : undefined;
      note(json.valueAt(node, index), name === undefined ? elementOf(type) : memberOf(type, name));
    }
  }

  return (node) => {
    types ??= json.memoFor(sourcesOf) ?? new Map();
    if (types.size === 0) note(record.sourceRoot(), schema.type);
    return types.get(node) as ColumnType | undefined;
  };
}
