import { randomInt } from 'node:crypto';
import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';

const MIXER = 0x9e3779b1 | 0;
/** Unknown to producers, so that no set of names is slow every time. */
const SEED = randomInt(2 ** 30);

const usualSlots = new Int32Array(4096);

/** The first name that an object has twice. It makes no string of the others. */
export function repeatedName(json: JsonDocument, object: JsonNode): string | undefined {
  const count = json.count(object);
  if (count < 2 || !json.mayRepeat(object)) return undefined;

  // An open hash table, in which a slot is a hash and its member's index plus one.
  const shift = Math.clz32(count) - 1;
  const size = 2 << (32 - shift);
  const slots = size > usualSlots.length ? new Int32Array(size) : usualSlots.fill(0, 0, size);
  for (let index = 0; index < count; index++) {
    const name = json.nameAt(object, index);
    const hash = hashOf(json, name);
    let at = (hash >>> shift) << 1;
    for (; slots[at + 1] !== 0; at = (at + 2) & (size - 1)) {
      if (slots[at] !== hash) continue;
      const text = json.text(name);
      if (text === json.text(json.nameAt(object, slots[at + 1]! - 1))) return text;
    }
    slots[at] = hash;
    slots[at + 1] = index + 1;
  }
  return undefined;
}

function hashOf(json: JsonDocument, name: JsonNode): number {
  if (!json.isEscaped(name))
    return hashBytes(json.bytesOf(name), json.start(name) + 1, json.end(name) - 1);
  const unescaped = json.textBytes(name);
  return hashBytes(unescaped, 0, unescaped.length);
}

export function hashBytes(bytes: Buffer, start: number, end: number): number {
  let hash = SEED;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ bytes[at]!, MIXER);
  return hash;
}
