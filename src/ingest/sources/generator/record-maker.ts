import { writeDecimal, writeDigits } from '../../../formats/digits.js';
import { encodeBase64 } from '../../../formats/opencdc/base64.js';
import type { BatchBuilder } from '../batch-builder.js';
import type { Template } from './template.js';
import { WORDS } from './words.js';

const BOOLEANS = [Buffer.from('true'), Buffer.from('false')];
/** 2^63 is 9,223,372,036,854,775,808. */
const INT_BILLIONS = 9_223_372_036;

/** Fills templates with random values, straight into a batch. */
export class RecordMaker {
  private nanoseconds = Buffer.alloc(0);
  private isoTime = Buffer.alloc(0);

  /** `collections` holds the templates of each. */
  constructor(
    readonly collections: Template[][],
    readonly batch: BatchBuilder,
  ) {}

  setTime(now: number): void {
    this.nanoseconds = Buffer.from(`${now}000000`);
    this.isoTime = Buffer.from(new Date(now).toISOString());
  }

  add(offset: number): void {
    const { batch } = this;
    const { out } = batch;
    const template = pick(pick(this.collections));
    const key = pick(WORDS);
    batch.begin(offset, template.maxBytes);
    out.length = put(out.buffer, out.length, key);
    batch.startValue();
    out.length = this.fill(template, out.length, offset + 1, key);
    batch.end();
  }

  private fill({ steps }: Template, start: number, position: number, key: Buffer): number {
    const { buffer: bytes, words: view } = this.batch.out;
    let at = start;
    let mark = start;
    for (const { words, length, slot } of steps) {
      for (let i = 0; i < words.length; i++) view.setInt32(at + 4 * i, words[i]!, true);
      at += length;
      if (slot === 'now') at = put(bytes, at, this.nanoseconds);
      else if (slot === 'position') at = toBase64(bytes, at, writeDecimal(bytes, at, position));
      else if (slot === 'key') at = toBase64(bytes, at, put(bytes, at, key));
      else if (slot === 'string') at = put(bytes, at, pick(WORDS));
      else if (slot === 'int')
        at = writeBillions(bytes, at, 1 + below(INT_BILLIONS - 1), below(1e9));
      else if (slot === 'bool') at = put(bytes, at, pick(BOOLEANS));
      else if (slot === 'time') at = put(bytes, at, this.isoTime);
      else if (slot === 'duration') at = writeDecimal(bytes, at, below(1000) * 1e9);
      else if (slot === 'mark') mark = at;
      else if (slot === 'encode') at = toBase64(bytes, mark, at);
    }
    return at;
  }
}

function below(limit: number): number {
  return Math.floor(Math.random() * limit);
}

function pick<T>(choices: T[]): T {
  return choices[choices.length === 1 ? 0 : below(choices.length)]!;
}

function put(bytes: Buffer, at: number, short: Buffer): number {
  const { length } = short;
  for (let i = 0; i < length; i++) bytes[at + i] = short[i]!;
  return at + length;
}

/** A number too large for a double, from two halves that are not. */
function writeBillions(bytes: Buffer, at: number, billions: number, rest: number): number {
  return writeDigits(bytes, writeDecimal(bytes, at, billions), rest, 9);
}

/** Encodes `[start, end)` where it lies, and returns the new end. */
function toBase64(bytes: Buffer, start: number, end: number): number {
  return encodeBase64(bytes, start, end, bytes, start);
}
