import { hash as digest } from 'node:crypto';
import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { viewsOf, type Views } from '../../base/bytes/views.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { NodeEdit } from '../../base/json/edit.js';
import { asJsonBoolean, asJsonNumber } from '../../base/json/from-text.js';
import { parseDecimal } from '../../base/json/numbers.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import type { CastType, HashSettings, MaskSettings } from './settings.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind } = View;

/** Keeps `1e999999999` from being written out. */
const MAX_INTEGER_DIGITS = 1000;

const SHORT_BYTES = 256;
const SHA256 = { block: 64, digest: 32 };

/** Each returns JSON text, or undefined if the value does not fit. */
export const CONVERSIONS = {
  integer(text: string): string | undefined {
    const number = parseDecimal(text);
    if (number?.sign === 0) return '0';
    if (!number || number.exponent > MAX_INTEGER_DIGITS) return undefined;
    if (number.digits.length > number.exponent) return undefined;
    return (number.sign < 0 ? '-' : '') + number.digits.padEnd(number.exponent, '0');
  },
  number: asJsonNumber,
  boolean: asJsonBoolean,
};

export function cast(json: JsonDocument, field: string, type: CastType): NodeEdit {
  const misfit = (cause?: unknown): PenstockError =>
    new PenstockError('record.bad-cast', `${field} cannot be cast to ${type} without loss`, {
      cause,
    });

  function parsed(string: JsonNode): JsonNode {
    try {
      return json.addJson(json.textBytes(string));
    } catch (error) {
      throw misfit(error);
    }
  }

  return (node) => {
    const kind = json.kind(node);
    if (kind === Kind.Null) return node;
    if (type === 'json') return kind === Kind.String ? parsed(node) : node;
    if (type === 'string') return kind === Kind.String ? node : json.addTextOf(node);
    const isBoolean = kind === Kind.True || kind === Kind.False;
    if (isBoolean)
      return type === 'boolean' ? node : json.addJsonText(kind === Kind.True ? '1' : '0');
    const isNumber = kind === Kind.Number;
    if (isNumber && (type === 'number' || (type === 'integer' && json.isInteger(node))))
      return node;

    const converted = CONVERSIONS[type](json.text(node).trim());
    if (converted === undefined) throw misfit();
    return json.addJsonText(converted);
  };
}

export function mask(json: JsonDocument, { with: cover, keepLast }: MaskSettings): NodeEdit {
  const covered = json.addText(cover);
  const text = new ByteWriter(SHORT_BYTES);
  text.text(cover);
  const coverLength = text.length;
  return (node) => {
    const kind = json.kind(node);
    if (kind === Kind.Null) return node;
    if (keepLast === 0 || (kind !== Kind.String && kind !== Kind.Number)) return covered;
    if (json.isPlain(node)) {
      const quote = kind === Kind.String ? 1 : 0;
      const end = json.end(node) - quote;
      if (end - json.start(node) - quote <= keepLast) return covered;
      text.length = coverLength;
      text.append(json.viewsOf(node), end - keepLast, end);
      return json.addString(text.buffer, 0, text.length);
    }
    // A character is at most two code units.
    const characters = [...json.text(node).slice(-2 * (keepLast + 1))];
    if (characters.length <= keepLast) return covered;
    return json.addText(cover + characters.slice(-keepLast).join(''));
  };
}

export function hash(json: JsonDocument, { secret }: HashSettings): NodeEdit {
  const input = new ByteWriter(SHORT_BYTES);
  const hmac = secret === undefined ? undefined : hmacPads(secret);
  return (node) => {
    if (json.kind(node) === Kind.Null) return node;
    input.reset(KEPT_BUFFER_BYTES);
    if (hmac) input.append(hmac.inner, 0, SHA256.block);
    json.writeText(node, input);
    const bytes = input.views.range(0, input.length);
    if (!hmac) return json.addAscii(digest('sha256', bytes));
    hmac.outer.write(digest('sha256', bytes, 'binary'), SHA256.block, 'latin1');
    return json.addAscii(digest('sha256', hmac.outer));
  };
}

/** RFC 2104's two keys, each with room after it. `createHmac` takes three times as long a value. */
function hmacPads(secret: string): { inner: Views; outer: Buffer } {
  const text = Buffer.from(secret);
  const key = text.length > SHA256.block ? digest('sha256', text, 'buffer') : text;
  const padded = (pad: number): Buffer =>
    Buffer.from(
      Array.from({ length: SHA256.block + SHA256.digest }, (_, at) => pad ^ (key[at] ?? 0)),
    );
  return { inner: viewsOf(padded(0x36)), outer: padded(0x5c) };
}
