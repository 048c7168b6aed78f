import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { OPEN_BRACE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { Editor } from '../../base/json/edit.js';
import { nameSegment } from '../../base/json/names.js';
import { JsonPath } from '../../base/json/path.js';
import { Kind, type JsonNode, MISSING } from '../../base/json/view.js';
import { changeReader } from '../changes/change-reader.js';
import { ifJson } from '../decoder.js';
import type { EditableRecord, Provenance, Reader } from '../format.js';
import { bytesOfBase64 } from './base64.js';
import { OpenCdcEvents } from './events.js';
import { OpenCdcOrigin } from './origin.js';
import { RecordParts } from './parts.js';
import { withRawData } from './raw-data.js';
import { Wrapper } from './wrap.js';

const DATA_FIELDS = [['key'], ['payload', 'before'], ['payload', 'after']];

type Edit = (row: EditableRecord) => void;

/**
 * The record is JSON already, and is read where it lies. So decoding is an edit before the
 * transforms, which leaves them a valid record with every part.
 */
export function openCdcReader(
  { wrap, parseRaw }: { wrap: boolean; parseRaw: boolean },
  json: JsonDocument,
  provenance: Provenance | undefined,
): Reader {
  const parse = parseRaw ? parsingRaw(json) : undefined;
  const edits = [wrap ? wrapping(new Wrapper(false, provenance), json, parse) : completing()];
  if (parse && !wrap) edits.push(parse);
  const reader = { edits, aroundModule: withRawData, events: new OpenCdcEvents(wrap) };
  if (wrap) return reader;
  const origin = new OpenCdcOrigin(json);
  edits.push((row) => origin.note(row));
  return { ...reader, changeOf: changeReader(json, { originOf: (row) => origin.load(row) }) };
}

/** A value that is to be parsed anyway is spared the way through base64. */
function wrapping(wrapper: Wrapper, json: JsonDocument, parse: Edit | undefined): Edit {
  const whole = new ByteWriter();
  const after = new JsonPath(json, [nameSegment(json, 'payload'), nameSegment(json, 'after')]);
  return (row) => {
    const isObject =
      parse !== undefined &&
      row.form === 'bytes' &&
      row.end > row.start &&
      row.bytes[row.start] === OPEN_BRACE;
    const data = isObject ? ifJson((one) => one.root(), row) : MISSING;
    whole.reset(KEPT_BUFFER_BYTES);
    wrapper.write(row, whole, data === MISSING);
    const root = json.addJson(whole.buffer, 0, whole.length);
    row.setRoot(data === MISSING ? root : after.put(root, data));
    if (data === MISSING || row.key()) parse?.(row);
  };
}

/** Checks the record, and adds the parts that it lacks. */
function completing(): Edit {
  const parts = new RecordParts();
  const whole = new ByteWriter();
  return (row) => {
    if (row.form === 'tombstone') return;
    parts.read(row.json, row.root());
    if (parts.isComplete) return;
    whole.reset(KEPT_BUFFER_BYTES);
    parts.write(row.json, whole);
    row.setRoot(row.json.addJson(whole.buffer, 0, whole.length));
  };
}

function parsingRaw(json: JsonDocument): Edit {
  const edits = DATA_FIELDS.map((names) => ({
    segments: names.map((name) => nameSegment(json, name)),
    change: (data: JsonNode) => structured(json, data),
  }));
  const editor = new Editor(json, edits);
  return (row) => {
    if (row.form === 'tombstone') return;
    const root = editor.apply(row.root());
    if (root !== row.root()) row.setRoot(root);
  };
}

function structured(json: JsonDocument, data: JsonNode): JsonNode {
  if (json.kind(data) !== Kind.String) return data;
  const bytes = bytesOfBase64(json, data);
  if (bytes[0] !== OPEN_BRACE && !/^\s*\{/.test(bytes.toString())) return data;
  const parsed = ifJson((text) => json.addJson(text), bytes);
  return parsed === MISSING ? data : parsed;
}
