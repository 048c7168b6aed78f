import { Buffer, isUtf8 } from 'node:buffer';
import { visibleValue, type Header } from '../../kafka/batches/header.js';
import * as View from '../../base/json/view.js';
import type { Row, Rows } from '../row.js';
import { badResult } from './bad-result.js';
import { parseJson } from './exact-json.js';
import { setOwn } from './plain-object.js';
import type { Splicer } from './splicer.js';
import type { KafkaRecord } from './types.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;

const UNREAD = Symbol('unread');

type Given = Partial<Record<keyof KafkaRecord, unknown>>;

/** Comparing interned names beats a Set. */
function isProperty(name: string): boolean {
  switch (name as keyof KafkaRecord) {
    case 'value':
    case 'key':
    case 'headers':
    case 'timestamp':
    case 'topic':
    case 'partition':
    case 'offset':
      return true;
    default:
      return false;
  }
}

/** Hands one row at a time to a module, and makes rows of what comes back. */
export class Exchange {
  /** A getter is slow to make and to copy, so once the module has read a value, none is made. */
  private readsValues = false;
  /** What the module was given. */
  private record: KafkaRecord | undefined;
  private value: unknown = UNREAD;
  private root = MISSING;
  /** Undefined if it was a Buffer, which may have been changed in place. */
  private key: string | null | undefined;
  private hadHeaders = false;

  constructor(
    private readonly splicer: Splicer,
    private readonly parsesValues: boolean,
  ) {}

  give(row: Row): KafkaRecord {
    this.splicer.clear();
    this.value = UNREAD;
    this.root = MISSING;
    const key = row.key();
    const record: KafkaRecord = (this.record = {
      value: null,
      key: key && textOrCopy(key),
      headers: {},
      timestamp: row.timestamp,
      topic: row.topic,
      partition: row.partition,
      offset: row.offset,
    });
    this.key = typeof record.key === 'object' && record.key ? undefined : record.key;
    const headers = row.headers();
    this.hadHeaders = headers.length > 0;
    for (const header of headers) {
      setOwn(record.headers, header.name, textOrCopy(visibleValue(header)));
    }

    if (row.form === 'tombstone') {
      this.value = null;
    } else if (row.form === 'bytes' && (row.edited || !this.parsesValues)) {
      record.value = this.value = Buffer.from(row.bytes.subarray(row.start, row.end));
    } else if (row.edited || (this.readsValues && isReadable(row))) {
      record.value = this.read(row);
    } else {
      this.defer(record, row);
    }
    return record;
  }

  /** Gets ready to take the result for a record that another exchange made of an equal row. */
  giveAgain(row: Row, record: KafkaRecord): void {
    this.give(row);
    if (hasGetter(record)) {
      this.record = record;
      this.value = UNREAD;
    } else if (this.value === UNREAD && isReadable(row)) {
      this.readsValues = true;
      this.read(row);
    }
  }

  take(row: Row, result: unknown, outputs: Rows): void {
    if (Array.isArray(result)) {
      for (const item of result as unknown[]) {
        if (item !== null) outputs.add(this.apply(item, row.clone()));
      }
    } else if (result !== null) {
      outputs.add(this.apply(result, row));
    }
  }

  /** Call when the module is done with the record, however that went. */
  release(): void {
    this.record = undefined;
  }

  private read(row: Row): unknown {
    this.root = row.root();
    return (this.value = this.splicer.read(this.root));
  }

  private defer(record: KafkaRecord, row: Row): void {
    // The module may keep the record, and ask for its value when the row's bytes are long gone.
    const copy = Buffer.from(row.input.text());
    const settle = (value: unknown): unknown => {
      Object.defineProperty(record, 'value', { value, writable: true });
      return value;
    };
    const get = (): unknown => {
      this.readsValues = true;
      return settle(record === this.record ? this.read(row) : parseJson(copy));
    };
    Object.defineProperty(record, 'value', { get, set: settle });
  }

  private apply(result: unknown, row: Row): Row {
    if (result === undefined) {
      throw badResult('The module returned undefined. Return the record, or null to drop it');
    }
    if (typeof result !== 'object' || result === null || !('value' in result)) {
      throw badResult('The module returned no record. Return { ...record, value }, not the value');
    }
    const given: Given = result;
    checkNothingIsLost(given, row);
    const isUnread = this.value === UNREAD && result === this.record && hasGetter(result);
    if (!isUnread) this.applyValue(given.value, row);
    if (given.key !== undefined && given.key !== this.key) {
      row.newKey = given.key === null ? null : bytesOf(given.key, 'key');
    }
    if (given.headers !== undefined) this.applyHeaders(given.headers, row);
    if (given.timestamp !== undefined && given.timestamp !== row.timestamp) {
      row.newTimestamp = timestampOf(given.timestamp);
    }
    return row;
  }

  private applyValue(value: unknown, row: Row): void {
    if (value === undefined)
      throw badResult('The module returned a record whose value is undefined');
    const isBytes = typeof value === 'string' || value instanceof Uint8Array;
    if (!isBytes && value !== null) {
      const root = this.splicer.nodeOf(value, this.root, this.value);
      if (root !== this.root) row.setRoot(root);
    } else if (value !== this.value || value instanceof Uint8Array) {
      row.setBytes(value === null ? null : Buffer.from(value));
    }
  }

  private applyHeaders(given: unknown, row: Row): void {
    if (typeof given !== 'object' || given === null || Array.isArray(given)) {
      throw badResult('headers must be an object of names and values');
    }
    if (!this.hadHeaders && isEmpty(given)) return;
    const wanted = new Map<string, Buffer>();
    for (const [name, value] of Object.entries(given)) {
      if (value !== undefined && value !== null) wanted.set(name, bytesOf(value, `header ${name}`));
    }
    // A name that was not changed keeps its place, its repeats and its exact bytes.
    const before = row.headers();
    const seen = new Map(before.map((header) => [header.name, visibleValue(header)]));
    const isKept = (name: string): boolean => wanted.get(name)?.equals(seen.get(name)!) ?? false;
    const headers: Header[] = before.filter(({ name }) => isKept(name));
    for (const [name, value] of wanted) {
      if (!seen.has(name) || !isKept(name)) headers.push({ name, value });
    }
    row.newHeaders = headers;
  }
}

/** A field put beside `value`, or a bare value that has a field of that name, would vanish. */
function checkNothingIsLost(given: Given, { topic }: Row): void {
  for (const name in given) {
    if (isProperty(name)) continue;
    throw badResult(`A record has no property "${name}". Fields belong inside its value`);
  }
  if (given.topic !== undefined && given.topic !== topic) {
    throw badResult('The topic cannot be changed. To choose a folder, name a field in sink.path');
  }
}

/** A value that cannot be read fails only if the module does read it. */
function isReadable(row: Row): boolean {
  try {
    row.root();
    return true;
  } catch {
    return false;
  }
}

function hasGetter(record: object): boolean {
  return 'get' in (Object.getOwnPropertyDescriptor(record, 'value') ?? {});
}

function isEmpty(object: object): boolean {
  for (const name in object) if (Object.hasOwn(object, name)) return false;
  return true;
}

function textOrCopy(bytes: Buffer): string | Buffer {
  const text = bytes.toString();
  return !text.includes('\uFFFD') || isUtf8(bytes) ? text : Buffer.from(bytes);
}

function bytesOf(value: unknown, what: string): Buffer {
  if (typeof value === 'string' || value instanceof Uint8Array) return Buffer.from(value);
  if (typeof value === 'number' || typeof value === 'bigint') return Buffer.from(String(value));
  throw badResult(`The ${what} must be a string or a Buffer`);
}

function timestampOf(value: unknown): number {
  const time = value instanceof Date ? value.getTime() : value;
  if (Number.isSafeInteger(time)) return time as number;
  throw badResult('The timestamp must be a whole number of milliseconds');
}
