import type { JsonDocument } from '../../base/json/document.js';
import { jsonName, type JsonNode, MISSING } from '../../base/json/view.js';
import { type ChangeOperation, NO_POSITION } from '../change.js';
import { isText, Metadata, NO_TABLE, type Origin } from '../changes/origin.js';
import { partOf, safePosition, sameTable } from '../changes/origin.js';
import type { OutputRecord } from '../encoder.js';
import { bytesOfBase64 } from './base64.js';
import { operationOf, RecordParts, Place } from './parts.js';

const COLLECTION = jsonName(Metadata.Collection);
const NAMESPACE = jsonName(Metadata.Namespace);
const POSITION = jsonName(Metadata.Position);
const IS_ROUGH = jsonName(Metadata.IsRough);
const IS_PARTIAL = jsonName(Metadata.IsPartial);
/** In the position of Conduit's PostgreSQL source. */
const LSN = /"last_lsn":"([\dA-F]{1,5})\/([\dA-F]{1,8})"/;

/** An OpenCDC record as a change. */
export class OpenCdcOrigin implements Origin {
  source = NO_TABLE;
  operation: ChangeOperation = 'create';
  position = NO_POSITION;
  isRough = false;
  isPartial = false;
  readonly rowSchema = undefined;
  private readonly parts = new RecordParts();
  private root = MISSING;

  constructor(private readonly json: JsonDocument) {}

  /** Notes a record before the transforms. It has been checked, and has every part. */
  note(record: OutputRecord): void {
    this.root = record.root();
  }

  load(record: OutputRecord): this {
    const { json, parts, root } = this;
    if (root === MISSING) parts.nodes.fill(MISSING);
    else parts.locate(json, root);
    const metadata = parts.nodes[Place.Metadata]!;
    const textOf = (name: typeof POSITION): string | undefined => {
      const node = partOf(json, metadata, name);
      return node === MISSING ? undefined : json.text(node);
    };
    const table = textOf(COLLECTION) ?? record.topic;
    this.source = sameTable(this.source, textOf(NAMESPACE) ?? 'default', table);
    this.operation = root === MISSING ? 'create' : operationOf(json, parts.nodes[Place.Operation]!);
    this.position = this.positionOf(textOf(POSITION));
    this.isRough = this.operation === 'snapshot' || textOf(IS_ROUGH) === 'true';
    this.isPartial = textOf(IS_PARTIAL) === 'true';
    return this;
  }

  key(): JsonNode {
    return this.part(Place.Key);
  }

  before(): JsonNode {
    return this.part(Place.Before);
  }

  after(): JsonNode {
    return this.part(Place.After);
  }

  /** An update's `before` has the key's fields if they changed, and may have them otherwise. */
  oldKey(): JsonNode {
    const { json } = this;
    const [key, before] = [this.key(), this.before()];
    if (this.operation !== 'update' || !json.isObject(key) || !json.isObject(before))
      return MISSING;
    const mark = json.open();
    for (let i = 0; i < json.count(key); i++) {
      const name = json.nameAt(key, i);
      const old = partOf(json, before, jsonName(json.text(name)));
      const differs = old !== MISSING && json.text(old) !== json.text(json.valueAt(key, i));
      if (differs) json.pushChange(i, name, old);
    }
    const oldKey = json.patch(mark, key);
    return oldKey === key ? MISSING : oldKey;
  }

  private part(place: number): JsonNode {
    const node = this.parts.nodes[place]!;
    return this.json.isAbsent(node) ? MISSING : node;
  }

  private positionOf(own: string | undefined): number {
    if (own !== undefined) return /^\d{1,16}$/.test(own) ? safePosition(Number(own)) : NO_POSITION;
    const opaque = this.part(Place.Position);
    if (!isText(this.json, opaque)) return NO_POSITION;
    const lsn = LSN.exec(bytesOfBase64(this.json, opaque).toString('latin1'));
    return lsn ? parseInt(lsn[1]!, 16) * 2 ** 32 + parseInt(lsn[2]!, 16) : NO_POSITION;
  }
}
