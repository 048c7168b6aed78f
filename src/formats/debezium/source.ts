// The `source` block of a change: its table, and its place in the database's log.
import type { JsonDocument } from '../../base/json/document.js';
import { nameSegment } from '../../base/json/names.js';
import { type JsonName, jsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { NO_POSITION, type SourceTable } from '../change.js';
import { isText, NO_TABLE, partOf, safePosition, wholeNumber } from '../changes/origin.js';

const NAMES = ['db', 'schema', 'table', 'lsn', 'file', 'pos', 'ts_ms', 'query'] as const;
const NO_TEXT = jsonName('');

export class SourceBlock {
  private readonly names: Record<(typeof NAMES)[number], JsonName>;
  private last = { db: NO_TEXT, schema: NO_TEXT, table: NO_TEXT, topic: '', source: NO_TABLE };
  private binlog = { name: NO_TEXT, number: NaN };

  constructor(private readonly json: JsonDocument) {
    const pairs = NAMES.map((name) => [name, nameSegment(json, name)]);
    this.names = Object.fromEntries(pairs) as typeof this.names;
  }

  /** `shop.orders` is that table of MySQL's database, or of PostgreSQL's schema `public`. */
  tableOf(block: JsonNode, topic: string): SourceTable {
    const { json, names, last } = this;
    const db = partOf(json, block, names.db);
    const schema = partOf(json, block, names.schema);
    const table = partOf(json, block, names.table);
    const isSame = this.is(table, last.table) && this.is(schema, last.schema);
    if (isSame && this.is(db, last.db) && topic === last.topic) return last.source;

    const nameOf = (node: JsonNode): JsonName =>
      jsonName(isText(json, node) ? json.text(node) : '');
    const own = { db: nameOf(db), schema: nameOf(schema), table: nameOf(table), topic };
    const parts = [own.db.text, own.schema.text === 'public' ? '' : own.schema.text];
    const namespace = parts.filter(Boolean).join('_') || 'default';
    this.last = { ...own, source: { namespace, table: own.table.text || topic } };
    return this.last.source;
  }

  positionOf(block: JsonNode): number {
    const { json, names } = this;
    const lsn = partOf(json, block, names.lsn);
    if (lsn !== MISSING) return safePosition(wholeNumber(json, lsn));
    const file = partOf(json, block, names.file);
    const pos = wholeNumber(json, partOf(json, block, names.pos));
    if (!isText(json, file) || pos === undefined) return NO_POSITION;
    if (!json.equals(file, this.binlog.name)) {
      const text = json.text(file);
      this.binlog = { name: jsonName(text), number: Number(/\.(\d+)$/.exec(text)?.[1]) };
    }
    return safePosition(this.binlog.number * 2 ** 32 + pos);
  }

  timeOf(block: JsonNode): number | undefined {
    return wholeNumber(this.json, partOf(this.json, block, this.names.ts_ms));
  }

  /** As text, under `debezium.`. The query is left out, since it quotes values that a step may hide. */
  pushMetadata(block: JsonNode): void {
    const { json } = this;
    for (let i = 0, count = json.count(block); i < count; i++) {
      const [name, value] = [json.nameAt(block, i), json.valueAt(block, i)];
      const kind = json.kind(value);
      if (kind === Kind.Null || json.equals(name, this.names.query)) continue;
      const text = kind === Kind.String ? value : json.addTextOf(value);
      json.pushMember(json.addText(`debezium.${json.text(name)}`), text);
    }
  }

  private is(node: JsonNode, text: JsonName): boolean {
    return isText(this.json, node) ? this.json.equals(node, text) : text.text === '';
  }
}
