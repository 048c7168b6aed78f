import { hasCode } from '../../base/errors.js';
import type { JsonDocument } from '../../base/json/document.js';
import { nameSegment } from '../../base/json/names.js';
import { type JsonName, jsonName, type JsonNode, MISSING } from '../../base/json/view.js';
import type { RegistrySettings } from '../registry/settings.js';
import type { ChangeOperation } from '../change.js';
import { invalidChange, isText, partOf } from '../changes/origin.js';
import type { RowPlan } from '../changes/row-plan.js';
import { ChangeUnpacker, recordSchema } from '../changes/unpacker.js';
import type { SourceSchema } from '../columns/types.js';
import { excerpt } from '../columns/values.js';
import { ifJson } from '../decoder.js';
import type { OutputRecord } from '../encoder.js';
import type { ReadingContext } from '../format.js';
import { type ConnectSchema, planOf } from './connect-schema.js';
import { declaredPlan } from './declared.js';
import { Messages } from './messages.js';
import { Placeholders } from './placeholders.js';
import type { DebeziumSettings } from './settings.js';
import { SourceBlock } from './source.js';

const UNREAD: JsonNode = -2;
const OLD_KEY_HEADER = '__debezium.oldkey';
const NAMES = ['op', 'source', 'before', 'after'] as const;
const OPERATIONS = Object.entries<ChangeOperation | undefined>({
  u: 'update',
  c: 'create',
  d: 'delete',
  r: 'snapshot',
  t: 'truncate',
  // A message that an application wrote into PostgreSQL's log.
  m: undefined,
}).map(([letter, operation]) => ({ letter: jsonName(letter), operation }));

const [TIME, STATUS, EVENT_COUNT, DDL, TABLE_CHANGES] = [
  'ts_ms',
  'status',
  'event_count',
  'ddl',
  'tableChanges',
].map(jsonName) as [JsonName, JsonName, JsonName, JsonName, JsonName];

export class DebeziumUnpacker extends ChangeUnpacker {
  protected override readonly rawKeyCure =
    'let the connector write keys as JSON or Avro, or set `sink.table.key`';
  private readonly names: Record<(typeof NAMES)[number], JsonName>;
  private readonly values: Messages;
  private readonly keys: Messages;
  private readonly placeholders: Placeholders;
  private readonly sourceBlock: SourceBlock;
  private readonly declared: RowPlan | undefined;
  private readonly schemas = new WeakMap<RowPlan, { key?: RowPlan; schema: SourceSchema }>();
  private block = MISSING;
  /** The parts as Debezium wrote them, and as they are read. */
  private readonly written = { key: MISSING, before: MISSING, after: MISSING };
  private readonly read = { key: UNREAD, before: UNREAD, after: UNREAD };

  constructor(
    json: JsonDocument,
    settings: DebeziumSettings,
    avro: RegistrySettings | undefined,
    sink: ReadingContext['sink'],
  ) {
    super(json);
    const pairs = NAMES.map((name) => [name, nameSegment(json, name)]);
    this.names = Object.fromEntries(pairs) as typeof this.names;
    this.values = new Messages(json, { avro, scan: json.scanSource.bind(json), compile: rowsOf });
    this.keys = new Messages(json, { avro, scan: json.addJson.bind(json), compile: planOf });
    this.placeholders = new Placeholders(settings.placeholder);
    this.sourceBlock = new SourceBlock(json);
    this.declared = declaredPlan(sink, settings);
  }

  unpack(record: OutputRecord): number | Promise<void> {
    const { json, names, written, read, sourceBlock } = this;
    const event = this.values.read(record.bytes, record.start, record.end);
    if (typeof event !== 'number') return event;
    const operation = this.operationOf(event);
    if (!operation) return 0;
    const key = this.readKey(record.key());
    if (typeof key !== 'number') return key;

    this.record = record;
    this.operation = operation;
    this.block = partOf(json, event, names.source);
    if (!json.isObject(this.block)) throw invalidChange('a Debezium change needs a `source`');
    this.source = sourceBlock.tableOf(this.block, record.topic);
    this.position = sourceBlock.positionOf(this.block);
    this.isRough = operation === 'snapshot';
    const after = this.rowIn(
      event,
      names.after,
      operation !== 'delete' && operation !== 'truncate',
    );
    written.key = key;
    written.before = this.rowIn(event, names.before, false);
    written.after = this.isRough ? after : this.placeholders.remove(json, after);
    this.isPartial = written.after !== after;
    read.key = read.before = read.after = UNREAD;
    this.rowSchema = this.values.plan;
    this.schema = this.values.plan && this.schemaOf(this.values.plan, this.keys.plan);
    return 1;
  }

  select(): void {}

  key(): JsonNode {
    const { read } = this;
    if (read.key === UNREAD) read.key = this.convert(this.keys, this.written.key);
    return read.key;
  }

  before(): JsonNode {
    const { read } = this;
    if (read.before !== UNREAD) return read.before;
    const row = this.placeholders.remove(this.json, this.written.before);
    return (read.before = this.convert(this.values, row));
  }

  after(): JsonNode {
    const { read } = this;
    if (read.after === UNREAD) read.after = this.convert(this.values, this.written.after);
    return read.after;
  }

  /** Debezium has deleted that row itself, so it matters only for the values that it held. */
  oldKey(): JsonNode {
    if (!this.isPartial || this.operation !== 'create') return MISSING;
    const { json } = this;
    const value = this.record.headers().find(({ name }) => name === OLD_KEY_HEADER)?.value;
    const key = value ? ifJson((bytes) => json.addJson(bytes), value) : MISSING;
    return json.isObject(key) ? this.convert(this.keys, key) : MISSING;
  }

  protected createdAt(): number | undefined {
    return this.sourceBlock.timeOf(this.block);
  }

  protected override pushMetadata(): void {
    this.sourceBlock.pushMetadata(this.block);
  }

  private convert({ plan = this.declared }: Messages, row: JsonNode): JsonNode {
    return plan ? plan.apply(this.json, row) : row;
  }

  /** Undefined for what is no change to a row. */
  private operationOf(event: JsonNode): ChangeOperation | undefined {
    const { json } = this;
    const op = partOf(json, event, this.names.op);
    if (isText(json, op)) {
      for (const { letter, operation } of OPERATIONS) if (json.equals(op, letter)) return operation;
      throw invalidChange(`Debezium has no op "${excerpt(json.text(op))}"`);
    }
    // An old converter wraps a tombstone.
    if (json.isAbsent(event) || (json.isObject(event) && this.isNotice(event))) return undefined;
    throw invalidChange(
      'a Debezium change needs an `op`. For rows that the connector has unwrapped, use `decode: json`',
    );
  }

  /** A heartbeat, a transaction's marker or a change of schema. */
  private isNotice(event: JsonNode): boolean {
    const has = (name: JsonName): boolean => this.json.member(event, name) !== MISSING;
    const isHeartbeat = has(TIME) && this.json.count(event) === 1;
    const isDdl = has(this.names.source) && (has(DDL) || has(TABLE_CHANGES));
    return isHeartbeat || isDdl || (has(STATUS) && has(EVENT_COUNT));
  }

  private rowIn(event: JsonNode, name: JsonName, isNeeded: boolean): JsonNode {
    const row = partOf(this.json, event, name);
    if (this.json.isObject(row) || (row === MISSING && !isNeeded)) return row;
    throw invalidChange(`\`${name.text}\` of a Debezium ${this.operation} must be an object`);
  }

  /** A key with no fields is raw data. */
  private readKey(bytes: Buffer | null): JsonNode | Promise<void> {
    const { json, keys } = this;
    keys.plan = undefined;
    if (!bytes) return MISSING;
    try {
      const key = keys.read(bytes, 0, bytes.length);
      if (typeof key !== 'number' || json.isObject(key)) return key;
      if (json.isAbsent(key)) return MISSING;
    } catch (error) {
      if (!hasCode(error, 'record.invalid-json')) throw error;
    }
    keys.plan = undefined;
    return json.addAscii(bytes.toString('base64'));
  }

  private schemaOf(row: RowPlan, key: RowPlan | undefined): SourceSchema {
    let known = this.schemas.get(row);
    if (!known || known.key !== key) {
      this.schemas.set(row, (known = { key, schema: recordSchema(row, key) }));
    }
    return known.schema;
  }
}

function rowsOf({ fields }: ConnectSchema): RowPlan | undefined {
  const row = fields?.find(({ field }) => field === 'after' || field === 'before');
  return row?.fields && planOf(row);
}
