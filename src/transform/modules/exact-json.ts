import { ByteWriter } from '../../bytes/byte-writer.js';
import { JsonDocument } from '../json/document.js';
import { MISSING } from '../json/view.js';
import { KEPT_BUFFER_BYTES } from '../limits.js';
import { Reading } from './reading.js';
import { Splicer } from './splicer.js';

const json = new JsonDocument();
const reading = new Reading(json);
const splicer = new Splicer(json, reading);
const out = new ByteWriter();

/** Like `JSON.parse`, but a number that a double would round is a bigint or an ExactNumber. */
export function parseJson(text: string | Uint8Array): unknown {
  try {
    return reading.read(json.parse(Buffer.from(text)));
  } finally {
    reading.clear();
    json.trim();
  }
}

/** Like `JSON.stringify`, but a bigint or an ExactNumber is written as a number. */
export function stringifyJson(value: unknown): string {
  try {
    json.write(splicer.nodeOf(value, MISSING), out);
    return out.view().toString();
  } finally {
    out.reset(KEPT_BUFFER_BYTES);
    json.trim();
  }
}
