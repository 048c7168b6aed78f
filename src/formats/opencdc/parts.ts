import { errorMaker, PenstockError } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { JsonDocument } from '../../base/json/document.js';
import {
  jsonName,
  Kind,
  KIND_NAMES,
  MISSING,
  type JsonName,
  type JsonNode,
} from '../../base/json/view.js';
import { isBase64 } from './base64.js';
import { exactForConduit, metadataForConduit } from './for-conduit.js';
import { OPERATIONS, type Operation } from './types.js';

/** Of each part in `Parts.nodes`: the record's members, and then its payload's. */
export const Place = {
  Position: 0,
  Operation: 1,
  Metadata: 2,
  Key: 3,
  Payload: 4,
  Before: 5,
  After: 6,
} as const;

const RECORD_NAMES = ['position', 'operation', 'metadata', 'key', 'payload'].map(jsonName);
const PAYLOAD_NAMES = ['before', 'after'].map(jsonName);
const OPERATION_NAMES = OPERATIONS.map(jsonName);
const LONGEST_QUOTED = 80;

/** By place, what is written before a part. */
const LEADS = [RECORD_NAMES, PAYLOAD_NAMES].flatMap((names) =>
  names.map(({ text }, index) => Buffer.from(`${index === 0 ? '{' : ','}"${text}":`)),
);
const END = Buffer.from('}}');
const NULL = Buffer.from('null');
const NO_METADATA = Buffer.from('{}');

export const malformed = errorMaker('record.invalid-opencdc', 'Not an OpenCDC record: ');

export function unknownField(prefix: '' | 'payload.', name: string): PenstockError {
  const known = (prefix ? PAYLOAD_NAMES : RECORD_NAMES).map(({ text }) => prefix + text).join(', ');
  return malformed(
    `${prefix}${name.slice(0, LONGEST_QUOTED)} is none of its fields, which are ${known}`,
  );
}

export function operationOf(json: JsonDocument, node: JsonNode): Operation {
  const isText = node !== MISSING && json.kind(node) === Kind.String;
  const index = isText ? among(OPERATION_NAMES, json, node) : -1;
  if (index >= 0) return OPERATIONS[index]!;
  const wanted = `one of ${OPERATIONS.join(', ')}`;
  if (!isText) throw wrongKind(json, node, 'operation', wanted);
  throw malformed(`operation is "${quote(json, node)}", and must be ${wanted}`);
}

/** Finds and checks the parts of one OpenCDC record after another, and allocates nothing. */
export class RecordParts {
  /** The record has every part, as Conduit's readers need. Otherwise `write` mends it. */
  isComplete = false;
  readonly nodes = new Int32Array(LEADS.length);

  /** Finds the parts, and does not look into them. */
  locate(json: JsonDocument, root: JsonNode): void {
    this.isComplete = true;
    this.findMembers(json, requireObject(json, root, 'the value'), RECORD_NAMES, Place.Position);
    const payload = requireObject(json, this.nodes[Place.Payload]!, 'payload');
    this.findMembers(json, payload, PAYLOAD_NAMES, Place.Before);
  }

  /** Throws `record.invalid-opencdc`, naming the field. */
  read(json: JsonDocument, root: JsonNode): void {
    const { nodes } = this;
    this.locate(json, root);
    operationOf(json, nodes[Place.Operation]!);
    checkBase64(json, nodes[Place.Position]!, 'position', 'base64 or null');
    if (json.isAbsent(nodes[Place.Metadata]!)) this.isComplete = false;
    else checkMetadata(json, requireObject(json, nodes[Place.Metadata]!, 'metadata'));
    checkData(json, nodes[Place.Key]!, 'key');
    checkData(json, nodes[Place.Before]!, 'payload.before');
    checkData(json, nodes[Place.After]!, 'payload.after');
  }

  /** Appends the record that was last read, with every part, in Conduit's order. */
  write(json: JsonDocument, out: ByteWriter, forConduit = false): void {
    for (let place = 0; place < LEADS.length; place++) {
      out.copy(LEADS[place]!);
      if (place === Place.Payload) continue;
      const node = this.nodes[place]!;
      if (json.isAbsent(node)) out.copy(place === Place.Metadata ? NO_METADATA : NULL);
      else if (!forConduit) json.write(node, out);
      else
        json.write(
          (place === Place.Metadata ? metadataForConduit : exactForConduit)(json, node),
          out,
        );
    }
    out.copy(END);
  }

  private findMembers(
    json: JsonDocument,
    object: JsonNode,
    names: JsonName[],
    first: number,
  ): void {
    const { nodes } = this;
    const count = json.count(object);
    if (count !== names.length) this.isComplete = false;
    for (let index = 0; index < names.length; index++) nodes[first + index] = MISSING;
    for (let i = 0; i < count; i++) {
      const name = json.nameAt(object, i);
      const index = i < names.length && json.equals(name, names[i]!) ? i : among(names, json, name);
      if (index < 0) throw unknownField(first === Place.Before ? 'payload.' : '', json.text(name));
      if (nodes[first + index] !== MISSING) this.isComplete = false;
      nodes[first + index] = json.valueAt(object, i);
    }
  }
}

function among(names: readonly JsonName[], json: JsonDocument, string: JsonNode): number {
  for (let i = 0; i < names.length; i++) if (json.equals(string, names[i]!)) return i;
  return -1;
}

function quote(json: JsonDocument, string: JsonNode): string {
  return json.text(string).slice(0, LONGEST_QUOTED);
}

function wrongKind(
  json: JsonDocument,
  node: JsonNode,
  field: string,
  wanted: string,
): PenstockError {
  const found = node === MISSING ? 'missing' : KIND_NAMES[json.kind(node)];
  return malformed(`${field} is ${found}, and must be ${wanted}`);
}

function requireObject(json: JsonDocument, node: JsonNode, field: string): JsonNode {
  if (json.isObject(node)) return node;
  throw wrongKind(json, node, field, 'an object');
}

function checkMetadata(json: JsonDocument, metadata: JsonNode): void {
  for (let i = 0, count = json.count(metadata); i < count; i++) {
    const value = json.valueAt(metadata, i);
    if (json.kind(value) === Kind.String) continue;
    throw wrongKind(json, value, `metadata["${quote(json, json.nameAt(metadata, i))}"]`, 'text');
  }
}

function checkData(json: JsonDocument, node: JsonNode, field: string): void {
  if (json.isObject(node)) return;
  checkBase64(json, node, field, 'an object, bytes in base64, or null');
}

function checkBase64(json: JsonDocument, node: JsonNode, field: string, wanted: string): void {
  if (json.isAbsent(node) || isBase64(json, node)) return;
  if (json.kind(node) !== Kind.String) throw wrongKind(json, node, field, wanted);
  throw malformed(`${field} is text that is not base64, and must be ${wanted}`);
}
