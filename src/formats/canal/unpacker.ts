import { LRUCache } from 'lru-cache';
import { JsonDocument } from '../../base/json/document.js';
import { type JsonName, jsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { MiB } from '../../base/units.js';
import type { ChangeOperation } from '../change.js';
import { invalidChange, isText, partOf, safePosition } from '../changes/origin.js';
import { sameTable, wholeNumber } from '../changes/origin.js';
import { RowPlan } from '../changes/row-plan.js';
import { ChangeUnpacker, recordSchema } from '../changes/unpacker.js';
import type { SourceSchema } from '../columns/types.js';
import { excerpt } from '../columns/values.js';
import type { OutputRecord } from '../encoder.js';
import { conversionOf } from './mysql-types.js';

const MAX_CACHED_TABLES = 1000;
const MAX_CACHED_TEXT = 8 * MiB;

const NAMES = 'type isDdl database table data old pkNames mysqlType sqlType es ts'.split(' ');
const [TYPE, IS_DDL, DATABASE, TABLE, DATA, OLD, PK_NAMES, MYSQL_TYPE, SQL_TYPE, ES, TS] =
  NAMES.map(jsonName);
const OPERATIONS = new Map<string, ChangeOperation>([
  ['INSERT', 'create'],
  ['UPDATE', 'update'],
  ['DELETE', 'delete'],
  ['INIT', 'snapshot'],
  ['TRUNCATE', 'truncate'],
]);

/** What the types and the key's names of a message stand for. */
interface Layout {
  plan: RowPlan | undefined;
  keyNames: JsonName[];
  schema: SourceSchema | undefined;
}

/** One record of a message. Its nodes are those of the message's own document. */
interface Item {
  operation: ChangeOperation;
  data: JsonNode;
  old: JsonNode;
}

export class CanalUnpacker extends ChangeUnpacker {
  override isRough = true;
  isOfOldKey = false;
  /** The pipeline's document holds one row at a time. */
  private readonly message = new JsonDocument();
  private readonly layouts = new LRUCache<string, Layout>({
    max: MAX_CACHED_TABLES,
    maxSize: MAX_CACHED_TEXT,
    sizeCalculation: (_, text) => Math.min(1 + text.length, MAX_CACHED_TEXT),
  });
  private layout!: Layout;
  private items: Item[] = [];
  private executedAt: number | undefined;
  private readonly nodes = { key: MISSING, before: MISSING, after: MISSING };

  unpack(record: OutputRecord): number {
    const { message } = this;
    message.trim();
    const root = message.parse(record.bytes, record.start, record.end);
    const operation = this.operationOf(root);
    if (!operation) return 0;
    const database = partOf(message, root, DATABASE!);
    const table = partOf(message, root, TABLE!);
    if (!isText(message, database) || !isText(message, table)) {
      throw invalidChange('a Canal change needs a `database` and a `table`');
    }
    this.record = record;
    this.source = sameTable(this.source, message.text(database), message.text(table));
    // A flat message has no place in the binlog, only the time at which Canal sent it.
    this.position = safePosition(wholeNumber(message, partOf(message, root, TS!)));
    this.executedAt = wholeNumber(message, partOf(message, root, ES!));
    this.layout = this.layoutOf(root);
    this.schema = this.layout.schema;
    this.rowSchema = this.layout.plan;
    this.items = this.itemsOf(root, operation);
    if (this.items.length === 1) this.select(0);
    return this.items.length;
  }

  select(index: number): void {
    const { json, message, nodes, layout } = this;
    const { operation, data, old } = this.items[index]!;
    this.operation = operation;
    this.isOfOldKey = operation === 'delete' && old !== MISSING;
    nodes.key = nodes.before = nodes.after = MISSING;
    if (data === MISSING) return;
    const convert = (row: JsonNode): JsonNode => layout.plan?.apply(json, row) ?? row;
    const row = json.scanSource(message.bytesOf(data), message.start(data), message.end(data));
    if (operation !== 'delete') nodes.after = convert(row);
    if (operation === 'delete' || old !== MISSING) nodes.before = convert(this.withOld(row, old));
    nodes.key = this.keyOf(operation === 'delete' ? nodes.before : nodes.after);
  }

  key(): JsonNode {
    return this.nodes.key;
  }

  before(): JsonNode {
    return this.nodes.before;
  }

  after(): JsonNode {
    return this.nodes.after;
  }

  oldKey(): JsonNode {
    return MISSING;
  }

  protected createdAt(): number | undefined {
    return this.executedAt;
  }

  /** Undefined for a statement that changes no rows, and for a heartbeat. */
  private operationOf(root: JsonNode): ChangeOperation | undefined {
    const { message } = this;
    const type = partOf(message, root, TYPE!);
    if (!isText(message, type)) {
      throw invalidChange('a Canal message needs a `type`, and `canal.mq.flatMessage = true`');
    }
    const operation = OPERATIONS.get(message.text(type));
    const isDdl = partOf(message, root, IS_DDL!);
    if (operation === 'truncate') return operation;
    if (isDdl !== MISSING && message.kind(isDdl) === Kind.True) return undefined;
    if (operation || (isDdl !== MISSING && partOf(message, root, DATA!) === MISSING))
      return operation;
    throw invalidChange(`Canal has no change of the type "${excerpt(message.text(type))}"`);
  }

  private itemsOf(root: JsonNode, operation: ChangeOperation): Item[] {
    const { message } = this;
    if (operation === 'truncate') return [{ operation, data: MISSING, old: MISSING }];
    const rows = this.rowsIn(partOf(message, root, DATA!));
    if (!rows)
      throw invalidChange('`data` must be a list of rows, which needs `binlog_format=ROW`');
    const given = operation === 'update' ? partOf(message, root, OLD!) : MISSING;
    const olds = given === MISSING ? rows.map(() => MISSING) : this.rowsIn(given);
    if (olds?.length !== rows.length)
      throw invalidChange('`old` must have a row for each in `data`');
    return rows.flatMap((data, index): Item[] => {
      const old = olds[index]!;
      if (!this.changesKey(data, old)) return [{ operation, data, old }];
      return [
        { operation: 'delete', data, old },
        { operation: 'create', data, old: MISSING },
      ];
    });
  }

  private rowsIn(list: JsonNode): JsonNode[] | undefined {
    const { message } = this;
    if (list === MISSING || message.kind(list) !== Kind.Array) return undefined;
    const rows = Array.from({ length: message.count(list) }, (_, i) => message.valueAt(list, i));
    return rows.every((row) => message.isObject(row)) ? rows : undefined;
  }

  /** `old` has every column that changed in this row or in an earlier one of its message. */
  private changesKey(data: JsonNode, old: JsonNode): boolean {
    const { message } = this;
    return this.layout.keyNames.some((name) => {
      const [was, is] = [partOf(message, old, name), partOf(message, data, name)];
      return was !== MISSING && is !== MISSING && message.text(was) !== message.text(is);
    });
  }

  private withOld(row: JsonNode, old: JsonNode): JsonNode {
    const { json, message } = this;
    if (old === MISSING) return row;
    const earlier = json.addJson(message.bytesOf(old), message.start(old), message.end(old));
    const values = new Map<string, JsonNode>();
    for (let i = 0; i < json.count(earlier); i++) {
      values.set(json.text(json.nameAt(earlier, i)), json.valueAt(earlier, i));
    }
    const mark = json.open();
    for (let i = 0; i < json.count(row); i++) {
      const value = values.get(json.text(json.nameAt(row, i)));
      if (value !== undefined) json.pushChange(i, json.nameAt(row, i), value);
    }
    return json.patch(mark, row);
  }

  private keyOf(row: JsonNode): JsonNode {
    const { json } = this;
    const { keyNames } = this.layout;
    if (keyNames.length === 0) return MISSING;
    const mark = json.open();
    for (const name of keyNames) {
      const index = json.lastIndexOf(row, name, json.count(row));
      if (index < 0) throw invalidChange(`a row lacks "${excerpt(name.text)}" of \`pkNames\``);
      json.pushMembersOf(row, index, index + 1);
    }
    return json.build(mark, Kind.Object);
  }

  private layoutOf(root: JsonNode): Layout {
    const { message } = this;
    const textOf = (name: JsonName | undefined): string => {
      const node = partOf(message, root, name!);
      if (node === MISSING) return 'null';
      return message.bytesOf(node).toString('utf8', message.start(node), message.end(node));
    };
    const text = `[${textOf(PK_NAMES)},${textOf(MYSQL_TYPE)},${textOf(SQL_TYPE)}]`;
    let layout = this.layouts.get(text);
    if (!layout) this.layouts.set(text, (layout = compile(JSON.parse(text) as unknown[])));
    return layout;
  }
}

function compile([pkNames, mysqlType, sqlType]: unknown[]): Layout {
  const names = pkNames ?? [];
  if (!Array.isArray(names) || !names.every((name) => typeof name === 'string')) {
    throw invalidChange('`pkNames` must be a list of names');
  }
  const keyNames = [...new Set(names)].map(jsonName);
  const fields = Object.entries(mysqlType ?? {}).map(([name, type]) => {
    if (typeof type !== 'string') throw invalidChange('`mysqlType` must give each type as text');
    return { name, ...conversionOf(type, Reflect.get(Object(sqlType) as object, name)) };
  });
  if (fields.length === 0) return { plan: undefined, keyNames, schema: undefined };
  const plan = new RowPlan(fields);
  const key = fields.filter(({ name }) => names.includes(name));
  return {
    plan,
    keyNames,
    schema: recordSchema(plan, key.length > 0 ? new RowPlan(key) : undefined),
  };
}
