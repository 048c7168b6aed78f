import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { areEqual } from '../../base/bytes/views.js';
import { bytesOfBase64, writeBase64 } from '../../formats/opencdc/base64.js';
import {
  malformed,
  operationOf,
  RecordParts,
  Place,
  unknownField,
} from '../../formats/opencdc/parts.js';
import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import type { Row, Rows } from '../row.js';
import { emptyObject } from './plain-object.js';
import type { Splicer } from './splicer.js';
import type { AnyRecord } from './types.js';

type Given = Record<'position' | 'operation' | 'metadata' | 'key' | 'before' | 'after', unknown>;

/**
 * Hands OpenCDC records to a job's closures, and makes rows of what comes back. Knowing the
 * record's shape, it leaves only metadata and structured data to the general reader and splicer.
 */
export class JobExchange {
  private readonly parts = new RecordParts();
  private readonly newNodes = this.parts.nodes.slice();
  private readonly base64 = new ByteWriter();
  /** What the closures were given. */
  private given: Given | undefined;

  constructor(private readonly splicer: Splicer) {}

  /** The decoder has checked the record. A tombstone gives null. */
  give(row: Row): AnyRecord | null {
    if (row.form === 'tombstone') return null;
    const { parts, splicer } = this;
    const { nodes } = parts;
    splicer.clear();
    splicer.open(row.root());
    parts.locate(row.json, row.root());
    if (!parts.isComplete) throw malformed('an earlier transform has removed a part');
    const given = (this.given = {
      before: this.dataOf(nodes[Place.Before]!),
      after: this.dataOf(nodes[Place.After]!),
      position: splicer.readPart(nodes[Place.Position]!),
      operation: operationOf(row.json, nodes[Place.Operation]!),
      metadata: splicer.readPart(nodes[Place.Metadata]!),
      key: this.dataOf(nodes[Place.Key]!),
    });
    const payload = emptyObject();
    payload.before = given.before;
    payload.after = given.after;
    const record = emptyObject();
    record.position = given.position;
    record.operation = given.operation;
    record.metadata = given.metadata;
    record.key = given.key;
    record.payload = payload;
    return record as unknown as AnyRecord;
  }

  giveAgain(row: Row): void {
    this.give(row);
  }

  take(row: Row, records: unknown, outputs: Rows): void {
    const all = records as AnyRecord[];
    const before = row.root();
    for (const record of all) {
      const output = all.length === 1 ? row : row.clone();
      const root = this.rootOf(record, before);
      if (root !== before) output.setRoot(root);
      outputs.add(output);
    }
  }

  private dataOf(node: JsonNode): unknown {
    const { json } = this.splicer;
    return json.kind(node) === Kind.String
      ? bytesOfBase64(json, node)
      : this.splicer.readPart(node);
  }

  private rootOf(record: AnyRecord, root: JsonNode): JsonNode {
    const { splicer, newNodes } = this;
    const { nodes } = this.parts;
    const given = this.given!;
    checkNothingIsLost(record);
    const { position, operation, metadata, key, payload } = record;
    newNodes[Place.Before] = this.dataNodeOf(payload.before, nodes[Place.Before]!, given.before);
    newNodes[Place.After] = this.dataNodeOf(payload.after, nodes[Place.After]!, given.after);
    newNodes[Place.Position] = splicer.nodeOf(position, nodes[Place.Position]!, given.position);
    newNodes[Place.Operation] = splicer.nodeOf(operation, nodes[Place.Operation]!, given.operation);
    newNodes[Place.Metadata] = splicer.nodeOf(
      metadata ?? {},
      nodes[Place.Metadata]!,
      given.metadata,
    );
    newNodes[Place.Key] = this.dataNodeOf(key, nodes[Place.Key]!, given.key);
    newNodes[Place.Payload] = this.renewed(nodes[Place.Payload]!, Place.Before);
    return this.renewed(root, Place.Position);
  }

  /** The object whose parts start at the place `first`, with each swapped for its new node. */
  private renewed(object: JsonNode, first: number): JsonNode {
    const { json } = this.splicer;
    const { nodes } = this.parts;
    const count = json.count(object);
    const mark = json.open();
    let kept = 0;
    for (let i = 0; i < count; i++) {
      const value = json.valueAt(object, i);
      const node =
        this.newNodes[nodes[first + i] === value ? first + i : nodes.indexOf(value, first)]!;
      if (kept === i && node === value) kept++;
      else json.pushMember(json.nameAt(object, i), node);
    }
    return kept === count ? object : json.extend(mark, object, kept);
  }

  private dataNodeOf(data: unknown, before: JsonNode, given: unknown): JsonNode {
    const { splicer } = this;
    if (Buffer.isBuffer(data)) return this.rawNodeOf(data, before);
    if (typeof data === 'string' || data instanceof Uint8Array)
      return this.rawNodeOf(Buffer.from(data), before);
    return splicer.nodeOf(
      data,
      splicer.json.kind(before) === Kind.String ? MISSING : before,
      given,
    );
  }

  /** A Buffer may have been changed in place, so only its bytes tell. */
  private rawNodeOf(bytes: Buffer, before: JsonNode): JsonNode {
    const { base64 } = this;
    const { json } = this.splicer;
    base64.reset(KEPT_BUFFER_BYTES);
    writeBase64(bytes, 0, bytes.length, base64);
    const isSame = json.kind(before) === Kind.String && this.spells(before, base64);
    return isSame ? before : json.addJson(base64.buffer, 0, base64.length);
  }

  private spells(string: JsonNode, quoted: ByteWriter): boolean {
    const { json } = this.splicer;
    if (json.isEscaped(string)) return json.textBytes(string).equals(quoted.view().subarray(1, -1));
    const start = json.start(string);
    return (
      json.end(string) - start === quoted.length &&
      areEqual(json.wordsOf(string), start, quoted.words, 0, quoted.length)
    );
  }
}

function checkNothingIsLost(record: AnyRecord): void {
  for (const name in record) {
    const isKnown =
      name === 'position' ||
      name === 'operation' ||
      name === 'metadata' ||
      name === 'key' ||
      name === 'payload';
    if (!isKnown && Reflect.get(record, name) !== undefined) throw unknownField('', name);
  }
  const payload: unknown = record.payload;
  if (typeof payload !== 'object' || payload === null) throw malformed('payload must be an object');
  for (const name in payload) {
    const isKnown = name === 'before' || name === 'after';
    if (!isKnown && Reflect.get(payload, name) !== undefined) throw unknownField('payload.', name);
  }
}
