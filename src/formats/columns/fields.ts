import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { BACKSLASH } from '../../base/json/chars.js';
import { compareBytes, writeUnescaped } from '../../base/json/strings.js';
import type { JsonDocument } from '../../base/json/document.js';
import { jsonName } from '../../base/json/view.js';
import type { JsonName, JsonNode } from '../../base/json/view.js';
import { hashBytes } from './repeated-name.js';

const unescaped = new ByteWriter();

export interface NamedField<Value> {
  readonly name: JsonName;
  readonly index: number;
  readonly value: Value;
  lastVisit: number;
  /** Its name's id, and the `serial` of the document that gave it that. */
  id: number;
  idIn: number;
}

/** Columns by name, matched against the members of one JSON object after another. */
export class Fields<Value> {
  readonly all: NamedField<Value>[] = [];
  private readonly byName = new Map<string, NamedField<Value>>();
  /** Of names that need no escapes. Where two share a hash, the other is found by name. */
  private readonly byHash = new Map<number, NamedField<Value>>();
  /** By the last bits of their ids. Its length is a power of two. */
  private byId: (NamedField<Value> | undefined)[] = [undefined];
  /** A bit for each name's length in bytes, modulo 32, which turns most other names away. */
  private lengths = 0;
  private visit = 0;

  add(name: string, value: Value): NamedField<Value> {
    const index = this.all.length;
    const field = { name: jsonName(name), index, value, lastVisit: 0, id: 0, idIn: 0 };
    const { utf8 } = field.name;
    this.all.push(field);
    this.lengths |= 1 << utf8.length;
    this.byName.set(name, field);
    if (!name.includes('\\')) this.byHash.set(hashOf(utf8, 0, utf8.length), field);
    return field;
  }

  beginObject(): void {
    this.visit++;
  }

  find(json: JsonDocument, name: JsonNode): NamedField<Value> | undefined {
    const { byId } = this;
    const id = json.idOf(name);
    const known = byId[id & (byId.length - 1)];
    if (known === undefined || known.id !== id || known.idIn !== json.serial)
      return this.findByText(json, name, id);
    return known;
  }

  private findByText(
    json: JsonDocument,
    name: JsonNode,
    id: number,
  ): NamedField<Value> | undefined {
    const length = json.end(name) - json.start(name) - 2;
    if (!(this.lengths & (1 << length)) && !json.isEscaped(name)) return undefined;
    const field = this.lookUp(json.bytesOf(name), json.start(name), json.end(name));
    if (field === undefined || id === 0) return field;
    if (this.byId.length < 2 * this.all.length) {
      this.byId = Array.from({ length: 4 << (32 - Math.clz32(this.all.length)) }, () => undefined);
    }
    field.id = id;
    field.idIn = json.serial;
    return (this.byId[id & (this.byId.length - 1)] = field);
  }

  /** Finds a name by its JSON text, quotes included. Most create no string. */
  lookUp(bytes: Buffer, start: number, end: number): NamedField<Value> | undefined {
    const alike = this.byHash.get(hashOf(bytes, start + 1, end - 1));
    if (alike) {
      const { utf8 } = alike.name;
      const isSame = compareBytes(bytes, start + 1, end - 1, utf8, 0, utf8.length) === 0;
      if (isSame) return alike;
    } else {
      let at = start;
      while (at < end && bytes[at] !== BACKSLASH) at++;
      if (at === end) return undefined;
    }
    unescaped.reset(KEPT_BUFFER_BYTES);
    writeUnescaped(bytes, start + 1, end - 1, unescaped);
    return this.byName.get(unescaped.buffer.toString('utf8', 0, unescaped.length));
  }

  /** Notes that the current object has this field, and says whether it had it already. */
  isRepeat(field: NamedField<Value>): boolean {
    const isRepeat = field.lastVisit === this.visit;
    field.lastVisit = this.visit;
    return isRepeat;
  }
}

/** Of 30 bits, which a Map holds without allocating. */
function hashOf(bytes: Buffer, start: number, end: number): number {
  return hashBytes(bytes, start, end) >> 2;
}
