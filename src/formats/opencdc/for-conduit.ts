// Conduit's `unwrap.opencdc` reads every number as a double. That rounds large ones without a
// word, and no longer fits the Avro schema that the record's metadata names.
import { shortNumberOf, survivesDouble } from '../../base/json/numbers.js';
import { jsonName, Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import type { JsonDocument } from '../../base/json/document.js';

const { Array: ARRAY, Number: NUMBER, Object: OBJECT } = Kind;

const SCHEMA_NAMES = ['key', 'payload']
  .flatMap((part) => [`opencdc.${part}.schema.subject`, `opencdc.${part}.schema.version`])
  .map(jsonName);
/** A whole number is always safe up to the one length, and never from the other. */
const SAFE_LENGTH = { always: 15, never: 18 };

/** Makes a string of each number that a double would round. */
export function exactForConduit(json: JsonDocument, node: JsonNode): JsonNode {
  const kind = json.kind(node);
  if (kind === NUMBER) return fitsDouble(json, node) ? node : json.addTextOf(node);
  if (kind < ARRAY) return node;
  // A record's outputs may share a large node.
  const memo = json.memoFor(exactForConduit, node);
  const exact =
    (memo?.get(node) as JsonNode | undefined) ??
    mapped(json, node, (index) => exactForConduit(json, json.valueAt(node, index)));
  memo?.set(node, exact);
  return exact;
}

export function metadataForConduit(json: JsonDocument, metadata: JsonNode): JsonNode {
  return mapped(json, metadata, (index) => {
    const name = json.nameAt(metadata, index);
    return SCHEMA_NAMES.some((one) => json.equals(name, one))
      ? MISSING
      : json.valueAt(metadata, index);
  });
}

function mapped(
  json: JsonDocument,
  container: JsonNode,
  valueAt: (index: number) => JsonNode,
): JsonNode {
  const mark = json.open();
  const count = json.count(container);
  let kept = 0;
  for (let i = 0; i < count; i++) {
    const value = valueAt(i);
    if (kept === i && value === json.valueAt(container, i)) kept++;
    if (kept > i || value === MISSING) continue;
    if (json.kind(container) === OBJECT) json.push(json.nameAt(container, i));
    json.push(value);
  }
  return kept === count ? container : json.extend(mark, container, kept);
}

function fitsDouble(json: JsonDocument, number: JsonNode): boolean {
  const length = json.end(number) - json.start(number);
  if (!json.isInteger(number)) {
    return !Number.isNaN(shortNumberOf(json, number)) || survivesDouble(json.text(number));
  }
  if (length <= SAFE_LENGTH.always || length >= SAFE_LENGTH.never)
    return length <= SAFE_LENGTH.always;
  return Number.isSafeInteger(Number(json.text(number)));
}
