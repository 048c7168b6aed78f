import { errorMaker } from '../../base/errors.js';
import type { JsonDocument } from '../../base/json/document.js';
import { nameSegment } from '../../base/json/names.js';
import { type JsonName, jsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import type { Change, ChangeOperation, ChangeReader, SourceTable } from '../change.js';
import { excerpt } from '../columns/values.js';
import type { OutputRecord } from '../encoder.js';
import { operationOf } from '../opencdc/parts.js';
import { isText, Metadata, NO_TABLE, type Origin, partOf, sameTable } from './origin.js';
import { RowRecord } from './row-record.js';

const badChange = errorMaker('record.bad-change', 'The change cannot go into a table: ');

const NO_NAMES: readonly string[] = [];
const NAMES = ['operation', 'metadata', 'key', 'payload', 'before', 'after'] as const;

interface Terms {
  /** The change as it was before the transforms. */
  originOf(record: OutputRecord): Origin;
  /** Says how to give the key fields. Without it, a key with none counts as no key. */
  rawKeyCure?: string;
}

export function changeReader(json: JsonDocument, terms: Terms): ChangeReader {
  const change = new EditedChange(json, terms);
  return (record) => change.load(record);
}

/**
 * Steps may change a record's table, operation, key and rows, or make it a plain row. Its order
 * and whether it is partial stay the source's, so that no `keep` or `remove` loses them.
 */
class EditedChange implements Change {
  source: SourceTable = NO_TABLE;
  operation: ChangeOperation = 'create';
  position = 0;
  isRough = false;
  isPartial = false;
  isOfOldKey: boolean | undefined;
  private record!: OutputRecord;
  private origin!: Origin;
  /** These are MISSING unless the record was edited. */
  private root = MISSING;
  private payload = MISSING;
  private keyTexts = NO_NAMES;
  private keys: JsonName[] = [];
  private readonly rowRecord = new RowRecord();
  private readonly keyRecord = new RowRecord();
  private readonly names: Record<(typeof NAMES)[number] | 'collection' | 'namespace', JsonName>;

  constructor(
    private readonly json: JsonDocument,
    private readonly terms: Terms,
  ) {
    const pairs = NAMES.map((name) => [name, nameSegment(json, name)]);
    this.names = {
      ...(Object.fromEntries(pairs) as Record<(typeof NAMES)[number], JsonName>),
      collection: jsonName(Metadata.Collection),
      namespace: jsonName(Metadata.Namespace),
    };
  }

  load(record: OutputRecord): this {
    const origin = (this.origin = this.terms.originOf(record));
    this.record = record;
    this.position = origin.position;
    this.isRough = origin.isRough;
    this.isPartial = origin.isPartial;
    this.isOfOldKey = origin.isOfOldKey;
    this.operation = origin.operation;
    this.root = this.payload = MISSING;
    if (record.edited) this.loadEdits(record.root());
    if (this.payload === MISSING) this.source = origin.source;
    return this;
  }

  keyNames(): readonly string[] {
    const { json, keys } = this;
    const key = this.key();
    if (this.operation === 'truncate' || key === MISSING) return NO_NAMES;
    if (!json.isObject(key)) {
      if (!this.terms.rawKeyCure) return NO_NAMES;
      throw badChange(`its key has no fields; ${this.terms.rawKeyCure}`);
    }
    const count = json.count(key);
    let isSame = count === keys.length;
    for (let i = 0; isSame && i < count; i++) isSame = json.equals(json.nameAt(key, i), keys[i]!);
    if (isSame) return this.keyTexts;
    this.keyTexts = Array.from({ length: count }, (_, i) => json.text(json.nameAt(key, i)));
    this.keys = this.keyTexts.map((text) => nameSegment(json, text));
    return this.keyTexts;
  }

  row(): OutputRecord {
    const { json, operation, origin } = this;
    if (operation === 'truncate') return this.rowRecord.of(this.record, this.empty());
    const isDelete = operation === 'delete';
    const side = isDelete ? 'before' : 'after';
    let row = this.side(side);
    if (isDelete && !json.isObject(row) && json.isObject(this.key())) row = this.key();
    if (!json.isObject(row)) {
      const cure = isText(json, row) ? '; `opencdc.parseRaw` reads raw JSON' : '';
      throw badChange(`payload.${side} has no fields${cure}`);
    }
    const whole = this.withKey(row, isDelete);
    const source = this.root === MISSING ? whole : this.original(side);
    return this.rowRecord.of(this.record, whole, origin.rowSchema, source);
  }

  oldKey(): OutputRecord | undefined {
    const { json, origin, operation } = this;
    const old = origin.oldKey();
    if (old === MISSING || operation === 'delete' || operation === 'truncate') return undefined;
    const key = this.key();
    if (key !== origin.key() && (key === MISSING || !this.areEqual(key, origin.key()))) {
      throw badChange('it changes a key that the transforms edit, so the old row cannot be found');
    }
    return json.isObject(old) ? this.keyRecord.of(this.record, old) : undefined;
  }

  private loadEdits(root: JsonNode): void {
    const { json, names, origin } = this;
    const operation = partOf(json, root, names.operation);
    const payload = partOf(json, root, names.payload);
    this.root = root;
    if (!json.isObject(payload)) return;
    this.payload = payload;
    if (operation !== MISSING) this.operation = operationOf(json, operation);
    const metadata = partOf(json, root, names.metadata);
    const namespace = partOf(json, metadata, names.namespace);
    const table = partOf(json, metadata, names.collection);
    this.source = sameTable(
      this.source,
      namespace === MISSING ? origin.source.namespace : json.text(namespace),
      table === MISSING ? origin.source.table : json.text(table),
    );
  }

  /** A step that drops the key must not turn a table of rows into a list of changes. */
  private key(): JsonNode {
    const own = this.payload === MISSING ? MISSING : partOf(this.json, this.root, this.names.key);
    return own === MISSING ? this.origin.key() : own;
  }

  private side(name: 'before' | 'after'): JsonNode {
    if (this.root === MISSING) return this.original(name);
    return this.payload === MISSING ? this.root : partOf(this.json, this.payload, this.names[name]);
  }

  private original(name: 'before' | 'after'): JsonNode {
    return name === 'after' ? this.origin.after() : this.origin.before();
  }

  /** A key may have more than its row, such as the name of a shard. For a delete, it decides. */
  private withKey(object: JsonNode, isDelete: boolean): JsonNode {
    const { json } = this;
    const key = this.key();
    if (key === object || !json.isObject(key)) return object;
    this.keyNames();
    let row = object;
    for (let i = 0; i < this.keys.length; i++) {
      const name = this.keys[i]!;
      const value = json.valueAt(key, i);
      const own = json.member(row, name);
      if (own === MISSING) {
        row = json.withMember(row, json.nameAt(key, i), value);
      } else if (isDelete) {
        const mark = json.open();
        json.pushChange(json.lastIndexOf(row, name, json.count(row)), json.nameAt(key, i), value);
        row = json.patch(mark, row);
      } else if (this.root !== MISSING && !this.areEqual(own, value)) {
        const field = excerpt(name.text);
        throw badChange(
          `its row and its key differ in ${field}, so a delete would miss the row. ` +
            `Make the same edit to value.key.${field}`,
        );
      }
    }
    return row;
  }

  private areEqual(a: JsonNode, b: JsonNode): boolean {
    return a === b || (b !== MISSING && this.json.text(a) === this.json.text(b));
  }

  private empty(): JsonNode {
    return this.json.build(this.json.open(), Kind.Object);
  }
}
