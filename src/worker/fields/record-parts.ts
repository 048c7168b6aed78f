// The fields that are not in the value: the key, the headers and the record's position.
import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { visibleValue } from '../../kafka/batches/header.js';
import type { JsonDocument } from '../../base/json/document.js';
import { afterRegistryHeader } from '../../base/json/documents.js';
import type { NodeEdit } from '../../base/json/edit.js';
import { JsonPath } from '../../base/json/path.js';
import { jsonName, Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import { notInValue, type FieldPath } from './field-path.js';
import type { Row } from '../row.js';
import {
  oncePer,
  reachesUnder,
  segmentsOf,
  type Reach,
  type ReadField,
  type Scope,
} from './scope.js';
import type { Edit } from '../steps/step.js';

const headersVersion = (row: Row): unknown => row.newHeaders;

export function partReader(path: FieldPath, scope: Scope): ReadField {
  const { json } = scope;
  switch (path.root) {
    case 'key':
      return oncePer(json, (row) => row.newKey, keyReader(path, scope));
    case 'headers':
      return oncePer(json, headersVersion, headerReader(path, json));
    case 'topic': {
      let topic = jsonName('');
      return (row) => {
        if (topic.text !== row.topic) topic = jsonName(row.topic);
        return json.addString(topic.utf8);
      };
    }
    case 'partition':
      return (row) => json.addJsonText(String(row.partition));
    case 'offset':
      return (row) => json.addJsonText(String(row.offset));
    default:
      return (row) => (row.timestamp < 0 ? MISSING : json.addJsonText(String(row.timestamp)));
  }
}

function headerReader({ steps }: FieldPath, json: JsonDocument): ReadField {
  const wanted = steps.join('.');
  return (row) => {
    const header = row.headers().findLast(({ name }) => name === wanted);
    return header ? json.addString(visibleValue(header)) : MISSING;
  };
}

function keyReader(path: FieldPath, scope: Scope): ReadField {
  const { json } = scope;
  const inKey = new JsonPath(json, segmentsOf(path, scope));
  scope.onKeyRead?.();
  return (row) => {
    const key = row.key();
    if (!key) return MISSING;
    const framed = row.newKey === undefined ? row.input.framedKey : undefined;
    if (path.steps.length === 0 && !framed?.type) return json.addString(key);
    if (framed?.flaw) throw framed.flawFor(path.text);
    const root = parseKey(json, framed?.type ? framed.text.view() : key, path);
    // As a whole it is text, like a key that came as JSON.
    if (path.steps.length === 0 && json.kind(root) >= Kind.Array) {
      return json.addString(framed!.text.view());
    }
    const found = inKey.find(root);
    if (found < 0) return inKey.missing(found, path);
    return json.isAbsent(found) ? found : row.typed(found, framed?.typeAt(path.steps));
  };
}

function parseKey(json: JsonDocument, key: Buffer, { text }: FieldPath): JsonNode {
  try {
    return json.addJson(key, afterRegistryHeader(key, 0, key.length));
  } catch (cause) {
    if (!hasCode(cause, 'record.invalid-json')) throw cause;
    const message = `${text} needs a key that is JSON. ${messageOf(cause)}`;
    throw new PenstockError('record.invalid-json', message, { cause });
  }
}

function checkEditable(path: FieldPath, { storesMetadata }: Scope): void {
  if (path.root !== 'headers' && (path.root !== 'key' || path.steps.length > 0)) {
    throw notInValue(path, ' and cannot be changed');
  }
  if (!storesMetadata) throw notInValue(path, ', which only `envelope` stores');
}

function bytesOrNull(json: JsonDocument): (node: JsonNode) => Buffer | null {
  return json.remembered((node) =>
    json.isAbsent(node) ? null : Buffer.from(json.textBytes(node)),
  );
}

export function partWriter(path: FieldPath, scope: Scope): (row: Row, node: JsonNode) => void {
  checkEditable(path, scope);
  const bytesOf = bytesOrNull(scope.json);
  if (path.root === 'key') return (row, node) => void (row.newKey = bytesOf(node));
  const name = path.steps.join('.');
  return (row, node) => {
    const others = row.headers().filter((header) => header.name !== name);
    const value = bytesOf(node);
    row.newHeaders = value ? [...others, { name, value }] : others;
  };
}

/** Does nothing where the part is missing. */
export function partEditor(path: FieldPath, change: NodeEdit, scope: Scope, reach: Reach): Edit {
  checkEditable(path, scope);
  const { json } = scope;
  const bytesOf = bytesOrNull(json);
  if (path.root === 'key') {
    // Its bytes, whatever they spell, so that its hash never depends on a registry.
    const read = oncePer(
      json,
      (row) => row.newKey,
      (row) => {
        const key = row.key();
        return key ? json.addString(key) : MISSING;
      },
    );
    const changed = json.remembered(change);
    return (row) => {
      const node = read(row);
      if (node !== MISSING) row.newKey = bytesOf(changed(node));
    };
  }
  const isNamed = headerTest(path, reach);
  const edited = oncePer(json, headersVersion, (row) =>
    row.headers().flatMap((header) => {
      if (!isNamed(header.name)) return header;
      const value = bytesOf(change(json.addString(visibleValue(header))));
      return value ? { ...header, value } : [];
    }),
  );
  return (row) => void (row.newHeaders = edited(row));
}

/** Headers often come from HTTP, where case means nothing, so `remove` ignores it as `mask` does. */
function headerTest(path: FieldPath, reach: Reach): (name: string) => boolean {
  const wanted = path.steps.join('.');
  if (!reachesUnder(path, reach)) return (name) => name === wanted;
  const opening = `${wanted.toUpperCase()}.`;
  return (name) => `${name.toUpperCase()}.`.startsWith(opening);
}
