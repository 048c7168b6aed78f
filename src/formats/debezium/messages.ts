import { LRUCache } from 'lru-cache';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { CLOSE_BRACE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { afterRegistryHeader } from '../../base/json/documents.js';
import { jsonName, type JsonNode, Kind, MISSING } from '../../base/json/view.js';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { MiB } from '../../base/units.js';
import type { AvroToJson } from '../avro/json.js';
import { HEADER_BYTES, isFramed, RegisteredSchemas } from '../registry/schemas.js';
import type { RegistrySettings } from '../registry/settings.js';
import { invalidChange } from '../changes/origin.js';
import type { RowPlan } from '../changes/row-plan.js';
import { ifJson } from '../decoder.js';
import { readAvroSchemas } from './avro.js';
import { connectSchema, type ConnectSchema } from './connect-schema.js';

const SCHEMA = jsonName('schema');
const PAYLOAD = jsonName('payload');
const RECENT_HEADS = 8;
const MAX_CACHED_SCHEMAS = 1000;
const MAX_CACHED_TEXT = 8 * MiB;

/** An envelope's bytes up to its payload. They are most of a message, and seldom change. */
interface Head {
  bytes: Buffer;
  plan: RowPlan | undefined;
}

interface Terms {
  avro: RegistrySettings | undefined;
  /** Adds JSON to the document. */
  scan: (bytes: Buffer, start: number, end: number) => JsonNode;
  compile: (schema: ConnectSchema) => RowPlan | undefined;
}

/** Reads keys or values, whichever of Kafka Connect's converters wrote them. */
export class Messages {
  /** Of the last message, if it had a schema. */
  plan: RowPlan | undefined;
  private readonly recent: Head[] = [];
  private readonly heads = new LRUCache<string, Head>({
    max: MAX_CACHED_SCHEMAS,
    maxSize: MAX_CACHED_TEXT,
    sizeCalculation: (_, text) => Math.min(1 + text.length, MAX_CACHED_TEXT),
  });
  private readonly registered:
    RegisteredSchemas<{ toJson: AvroToJson; plan: RowPlan | undefined }> | undefined;
  private readonly text = new ByteWriter();

  constructor(
    private readonly json: JsonDocument,
    private readonly terms: Terms,
  ) {
    this.registered =
      terms.avro &&
      new RegisteredSchemas(terms.avro, {
        AVRO: (texts) => {
          const { schema, toJson } = readAvroSchemas(texts);
          return { toJson, plan: terms.compile(schema) };
        },
      });
  }

  /** Returns the payload. After a promise, the message is to be offered again. */
  read(bytes: Buffer, start: number, end: number): JsonNode | Promise<void> {
    this.plan = undefined;
    if (!isFramed(bytes, start, end)) return this.readJson(bytes, start, end);
    const { registered, text } = this;
    if (!registered) {
      const from = afterRegistryHeader(bytes, start, end);
      const payload = ifJson((at) => this.readJson(bytes, at, end), from);
      if (payload !== MISSING) return payload;
      throw invalidChange("it has a Schema Registry's header; for Avro, set `avro.registry`");
    }
    const id = bytes.readInt32BE(start + 1);
    const schema = registered.get(id);
    if (!schema) return registered.load(id);
    text.reset(KEPT_BUFFER_BYTES);
    schema.toJson.write(bytes, start + HEADER_BYTES, end, text);
    this.plan = schema.plan;
    return this.terms.scan(text.buffer, 0, text.length);
  }

  private readJson(bytes: Buffer, start: number, end: number): JsonNode {
    const { json, terms } = this;
    const head = bytes[end - 1] === CLOSE_BRACE ? this.recentHead(bytes, start, end) : undefined;
    if (head) {
      const payload = ifJson((at) => terms.scan(bytes, at, end - 1), start + head.bytes.length);
      this.plan = head.plan;
      if (payload !== MISSING) return payload;
      this.plan = undefined;
    }
    const root = terms.scan(bytes, start, end);
    if (!json.isObject(root) || json.count(root) !== 2) return root;
    const schema = json.member(root, SCHEMA);
    const payload = json.member(root, PAYLOAD);
    if (schema === MISSING || payload === MISSING) return root;
    if (json.kind(schema) === Kind.Null) return payload;
    if (!json.isObject(schema)) return root;

    const isHead = json.valueAt(root, 1) === payload;
    const text = isHead
      ? json.bytesOf(root).toString('latin1', json.start(root), json.start(payload))
      : json.text(schema);
    let known = this.heads.get(text);
    if (!known) {
      known = { bytes: Buffer.from(isHead ? text : '', 'latin1'), plan: this.compile(schema) };
      this.heads.set(text, known);
    }
    if (isHead && !this.recent.includes(known)) {
      this.recent.length = Math.min(this.recent.unshift(known), RECENT_HEADS);
    }
    this.plan = known.plan;
    return payload;
  }

  private recentHead(bytes: Buffer, start: number, end: number): Head | undefined {
    const { recent } = this;
    for (let i = 0; i < recent.length; i++) {
      const head = recent[i]!;
      const { length } = head.bytes;
      if (length >= end - start || head.bytes.compare(bytes, start, start + length) !== 0) continue;
      if (i > 0) [recent[0], recent[i]] = [head, recent[0]!];
      return head;
    }
    return undefined;
  }

  private compile(schema: JsonNode): RowPlan | undefined {
    try {
      const parsed = connectSchema.safeParse(JSON.parse(this.json.text(schema)));
      if (!parsed.success) throw new Error('it is not one of Kafka Connect');
      return this.terms.compile(parsed.data);
    } catch (error) {
      const message = `the message's schema cannot be used: ${messageOf(error)}`;
      throw new PenstockError('record.unusable-schema', message);
    }
  }
}
