import { md5 } from '../../base/bytes/checksums.js';
import type { JsonDocument } from '../../base/json/document.js';
import { type JsonName, jsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { wholeNumber } from '../changes/origin.js';

/** What Debezium puts in place of a large value that did not change, in each type's form. */
export class Placeholders {
  private readonly bytes: Int8Array;
  /** As text, as bytes, as an hstore's JSON and as a UUID. */
  private readonly texts: JsonName[];
  private readonly shortest: number;

  constructor(placeholder: string) {
    const isHex = placeholder.startsWith('hex:');
    const bytes = isHex ? Buffer.from(placeholder.slice(4), 'hex') : Buffer.from(placeholder);
    const text = bytes.toString();
    const forms = [text, bytes.toString('base64'), JSON.stringify({ [text]: text }), uuidOf(bytes)];
    this.bytes = Int8Array.from(bytes);
    this.texts = forms.map(jsonName);
    this.shortest = bytes.length;
  }

  /** The row without them, which is the same node if it has none. */
  remove(json: JsonDocument, row: JsonNode): JsonNode {
    if (!json.isObject(row)) return row;
    const mark = json.open();
    for (let i = 0, count = json.count(row); i < count; i++) {
      const value = json.valueAt(row, i);
      if (json.end(value) - json.start(value) <= this.shortest || !this.isOne(json, value))
        continue;
      json.pushChange(i, json.nameAt(row, i), MISSING);
    }
    return json.patch(mark, row);
  }

  private isOne(json: JsonDocument, node: JsonNode): boolean {
    const kind = json.kind(node);
    if (kind < Kind.Array) return this.isText(json, node);
    const count = json.count(node);
    if (count === 1 && this.isText(json, json.valueAt(node, 0))) return true;
    const { bytes } = this;
    if (kind !== Kind.Array || count !== bytes.length) return false;
    return bytes.every((byte, i) => wholeNumber(json, json.valueAt(node, i)) === byte);
  }

  private isText(json: JsonDocument, node: JsonNode): boolean {
    if (json.kind(node) !== Kind.String) return false;
    // No character takes more than six bytes, and a long text is not worth unescaping.
    if (json.end(node) - json.start(node) > 6 * this.texts[2]!.utf8.length + 64) return false;
    for (const text of this.texts) if (json.equals(node, text)) return true;
    return false;
  }
}

/** Java's `UUID.nameUUIDFromBytes`. */
function uuidOf(bytes: Buffer): string {
  const sum = md5([bytes]);
  sum[6] = (sum[6]! & 0x0f) | 0x30;
  sum[8] = (sum[8]! & 0x3f) | 0x80;
  return sum.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
