import { errorMaker } from '../../base/errors.js';
import { MINUS } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { digitsValue, shortNumberOf } from '../../base/json/numbers.js';
import { type JsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { type Change, NO_POSITION, type SourceTable } from '../change.js';
import type { SourceSchema } from '../columns/types.js';

export const invalidChange = errorMaker('record.invalid-change');

/** What Penstock adds to OpenCDC's metadata, so that a change survives a topic of such records. */
export const Metadata = {
  Collection: 'opencdc.collection',
  Namespace: 'source.namespace',
  Position: 'source.position',
  IsRough: 'source.rough',
  IsPartial: 'source.partial',
} as const;

/** The change in hand, as its source gave it. A part that it lacks is MISSING. */
export interface Origin extends Omit<Change, 'keyNames' | 'row' | 'oldKey'> {
  /** Of `before` and `after`. */
  readonly rowSchema: SourceSchema | undefined;
  /** An object, or bytes in base64. */
  key(): JsonNode;
  before(): JsonNode;
  after(): JsonNode;
  oldKey(): JsonNode;
}

/** MISSING also if it is null, or if `object` is none. */
export function partOf(json: JsonDocument, object: JsonNode, name: JsonName): JsonNode {
  const node = json.isObject(object) ? json.member(object, name) : MISSING;
  return json.isAbsent(node) ? MISSING : node;
}

export function isText(json: JsonDocument, node: JsonNode): boolean {
  return node !== MISSING && json.kind(node) === Kind.String;
}

export function sameTable(last: SourceTable, namespace: string, table: string): SourceTable {
  return last.table === table && last.namespace === namespace ? last : { namespace, table };
}

export const NO_TABLE: SourceTable = { namespace: '', table: '' };

export function safePosition(position: number | undefined): number {
  return Number.isSafeInteger(position) && position! >= 0 ? position! : NO_POSITION;
}

/** Undefined unless the node is a whole number that a double holds. */
export function wholeNumber(json: JsonDocument, node: JsonNode): number | undefined {
  if (node === MISSING || json.kind(node) !== Kind.Number || !json.isInteger(node))
    return undefined;
  const short = shortNumberOf(json, node);
  if (!Number.isNaN(short)) return short;
  const [start, end] = [json.start(node), json.end(node)];
  const words = json.wordsOf(node);
  // Microseconds since 1970 have sixteen digits.
  const value =
    end - start === 16 && words.getUint8(start) !== MINUS
      ? digitsValue(words, start, end - 8) * 1e8 + digitsValue(words, end - 8, end)
      : Number(json.text(node));
  return Number.isSafeInteger(value) ? value : undefined;
}
