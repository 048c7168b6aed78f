import type { JsonDocument } from '../../base/json/document.js';
import { nameSegment, type Segment } from '../../base/json/names.js';
import type { JsonNode } from '../../base/json/view.js';
import type { SourceTable } from '../../formats/change.js';
import type { TimeReader } from '../../formats/time/reader.js';
import type { Tree } from '../expressions/tree.js';
import { badField, type FieldPath } from './field-path.js';
import type { Sighting, WatchField } from './field-watch.js';
import type { Row } from '../row.js';

/** What settings are compiled against. */
export interface Scope {
  /** Constants are added to it. */
  json: JsonDocument;
  /** Values are decoded here, or a module may have made JSON of them. */
  hasFields: boolean;
  /** Set if records are changes to a database's rows. */
  sourceTableOf?: ((row: Row) => SourceTable) | undefined;
  /** The format stores keys and headers. */
  storesMetadata: boolean;
  /** With the pipeline's unit, patterns and zone. */
  times: TimeReader;
  treeOf: (expression: string) => Tree;
  /** Present for a step whose fields are reported if they never appear. */
  watch?: WatchField | undefined;
  /** Told the first name of each path that is read, or nothing if the whole value is. */
  onRead?: (name?: string) => void;
  onKeyRead?: () => void;
  /** Refuses a field that may not name a folder. */
  checkRouting?: (path: FieldPath) => void;
}

export type ReadField = (row: Row) => JsonNode;

/**
 * What the path `a` stands for besides the member `a`: nothing, members such as `"a.b"` or, for a
 * step that hides values, those in any case and however the path is quoted.
 */
export type Reach = 'exact' | 'under' | 'any';

export function reachesUnder(path: FieldPath, reach: Reach): boolean {
  return reach === 'any' || (reach === 'under' && !path.isQuoted);
}

export function stepsOf({ steps }: FieldPath, reach: Reach): FieldPath['steps'] {
  if (reach !== 'any') return steps;
  return steps.flatMap<string | number>((step) =>
    typeof step === 'number' ? step : step.split('.'),
  );
}

export function segmentsOf(path: FieldPath, scope: Scope, reach: Reach = 'exact'): Segment[] {
  if (path.root === 'value' && path.steps.length > 0 && !scope.hasFields) {
    throw badField(
      path.text,
      'needs `decode: json` (or csv, avro, protobuf): a raw value has no fields',
    );
  }
  return stepsOf(path, reach).map((step) =>
    typeof step === 'number' ? step : nameSegment(scope.json, step, reach === 'any'),
  );
}

export function sightingOf({ text }: FieldPath, { watch }: Scope): Sighting {
  return watch?.(text) ?? { isSought: false, isFound: false };
}

/** Reads once for all of a record's outputs that have the same version of something. */
export function oncePer<Result>(
  json: JsonDocument,
  versionOf: (row: Row) => unknown,
  read: (row: Row) => Result,
): (row: Row) => Result {
  return (row) => {
    const memo = json.memoFor(read);
    if (!memo) return read(row);
    const version = versionOf(row);
    if (!memo.has(version)) memo.set(version, read(row));
    return memo.get(version) as Result;
  };
}

export function rootOf(holder: { root(): JsonNode }): JsonNode {
  return holder.root();
}
