import type { JsonDocument } from '../../base/json/document.js';
import { type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { type ChangeOperation, NO_POSITION } from '../change.js';
import type { ColumnType, SourceSchema } from '../columns/types.js';
import type { Unpacker } from '../unpacker.js';
import type { OutputRecord } from '../encoder.js';
import type { Reader } from '../format.js';
import { OpenCdcEvents } from '../opencdc/events.js';
import { withRawData } from '../opencdc/raw-data.js';
import { OPERATIONS } from '../opencdc/types.js';
import { changeReader } from './change-reader.js';
import { Metadata, NO_TABLE, type Origin } from './origin.js';

const TEXT: ColumnType = { kind: 'string' };
const WORDS = [
  ...(['position', 'operation', 'metadata', 'key', 'payload', 'before', 'after', 'true'] as const),
  ...(['opencdc.createdAt', 'opencdc.readAt'] as const),
  ...Object.values(Metadata),
  ...OPERATIONS,
];
type Word = (typeof WORDS)[number];

/** The type of the OpenCDC records that have such rows and keys. */
export function recordSchema(row: SourceSchema, key: SourceSchema | undefined): SourceSchema {
  const struct = (members: Record<string, ColumnType | undefined>): ColumnType => ({
    kind: 'struct',
    fields: Object.entries(members).flatMap(([name, type]) => (type ? [{ name, type }] : [])),
  });
  const payload = struct({ before: row.type, after: row.type });
  const metadata: ColumnType = { kind: 'map', element: TEXT };
  return { type: struct({ position: TEXT, operation: TEXT, metadata, key: key?.type, payload }) };
}

/** Makes OpenCDC records of a format's changes, which it reads into these properties. */
export abstract class ChangeUnpacker implements Unpacker, Origin {
  source = NO_TABLE;
  operation: ChangeOperation = 'create';
  position = NO_POSITION;
  isRough = false;
  isPartial = false;
  schema: SourceSchema | undefined;
  rowSchema: SourceSchema | undefined;
  protected record!: OutputRecord;
  /** Set if a key should always have fields: how to give it some. */
  protected readonly rawKeyCure?: string;
  private readonly words: Record<Word, JsonNode>;
  private readonly nothing: JsonNode;

  constructor(protected readonly json: JsonDocument) {
    const pairs = WORDS.map((word) => [word, json.addName(word)]);
    this.words = Object.fromEntries(pairs) as Record<Word, JsonNode>;
    this.nothing = json.addJsonText('null');
  }

  abstract unpack(record: OutputRecord): number | Promise<void>;
  abstract select(index: number): void;
  abstract key(): JsonNode;
  abstract before(): JsonNode;
  abstract after(): JsonNode;
  abstract oldKey(): JsonNode;
  /** When the database made the change, in milliseconds, if that is known. */
  protected abstract createdAt(): number | undefined;
  /** Pushes the format's own members of the metadata. */
  protected pushMetadata(): void {}

  reader(): Reader {
    const { json, rawKeyCure } = this;
    return {
      unpacker: this,
      aroundModule: withRawData,
      events: new OpenCdcEvents(false),
      changeOf: changeReader(json, { originOf: () => this, rawKeyCure }),
    };
  }

  root(): JsonNode {
    const { json, words, nothing, position } = this;
    const orNull = (node: JsonNode): JsonNode => (node === MISSING ? nothing : node);
    const [key, before, after] = [this.key(), this.before(), this.after()];
    const mark = json.open();
    json.pushMember(words.before, orNull(before));
    json.pushMember(words.after, orNull(after));
    const payload = json.build(mark, Kind.Object);
    const metadata = this.metadata();
    const opaque = position === NO_POSITION ? nothing : json.addText(btoa(String(position)));
    json.pushMember(words.position, opaque);
    json.pushMember(words.operation, words[this.operation]);
    json.pushMember(words.metadata, metadata);
    json.pushMember(words.key, orNull(key));
    json.pushMember(words.payload, payload);
    return json.build(mark, Kind.Object);
  }

  private metadata(): JsonNode {
    const { json, words, source, position } = this;
    const createdAt = this.createdAt();
    const mark = json.open();
    const put = (name: Word, text: string): void =>
      json.pushMember(words[name], json.addText(text));
    put(Metadata.Collection, source.table);
    if (createdAt) put('opencdc.createdAt', `${createdAt}000000`);
    put('opencdc.readAt', `${this.record.now}000000`);
    put(Metadata.Namespace, source.namespace);
    if (position !== NO_POSITION) put(Metadata.Position, String(position));
    if (this.isRough) json.pushMember(words[Metadata.IsRough], words.true);
    if (this.isPartial) json.pushMember(words[Metadata.IsPartial], words.true);
    this.pushMetadata();
    return json.build(mark, Kind.Object);
  }
}
