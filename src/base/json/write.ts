import type { ByteWriter } from '../bytes/byte-writer.js';
import type { Views } from '../bytes/views.js';
import { tooLarge } from '../record-limits.js';
import * as Char from './chars.js';
import * as Tag from './nodes.js';
import { Kind, type JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BUILT, HEADED, IN_SCRATCH, MULTILINE } = Tag;
const { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, OPEN_BRACE, OPEN_BRACKET, SPACE } = Char;
const OBJECT = Kind.Object;

type Nodes = Tag.NodeTable & { viewsOf(node: JsonNode): Views };

/** Appends a node's JSON on one line. What no edit touched is copied in as few pieces as can be. */
export const writeNode = (json: Nodes, node: JsonNode, out: ByteWriter, limit: number): void => {
  const tag = json.tag(node);
  if (tag & BUILT) writeBuilt(json, node, out, limit);
  else if (tag & MULTILINE) writeJoined(json, node, out);
  else out.append(json.viewsOf(node), json.start(node), json.end(node));
};

function writeBuilt(json: Nodes, container: JsonNode, out: ByteWriter, limit: number): void {
  const isObject = json.kind(container) === OBJECT;
  out.byte(isObject ? OPEN_BRACE : OPEN_BRACKET);
  let i = 0;
  if (json.tag(container) & HEADED) {
    const head = container - 1;
    out.append(json.viewsOf(head), json.start(head), json.end(head));
    i = json.count(head);
  }
  for (const count = json.count(container); i < count;) {
    if (i > 0) out.byte(COMMA);
    if (isObject) i = writeMembers(json, container, i, out, limit);
    else writeNode(json, json.valueAt(container, i++), out, limit);
    if (out.length > limit) throw tooLarge();
  }
  out.byte(isObject ? CLOSE_BRACE : CLOSE_BRACKET);
}

/** Writes one member and those that lie next to it, and returns the index after them. */
const writeMembers = (
  json: Nodes,
  object: JsonNode,
  index: number,
  out: ByteWriter,
  limit: number,
): number => {
  const list = json.listOf(object);
  const first = json.listed(list + 2 * index);
  const views = json.viewsOf(first);
  const place = json.tag(first) & IN_SCRATCH;
  const count = json.count(object);
  let end = -1;
  let i = index;
  for (; i < count; i++) {
    const name = json.listed(list + 2 * i);
    const value = json.listed(list + 2 * i + 1);
    if (((json.tag(name) ^ place) | (json.tag(value) ^ place)) & (IN_SCRATCH | BUILT | MULTILINE))
      break;
    if (!isOnly(COLON, views.words, json.end(name), json.start(value))) break;
    if (i > index && !isOnly(COMMA, views.words, end, json.start(name))) break;
    end = json.end(value);
  }
  out.append(views, json.start(first), i > index ? end : json.end(first));
  if (i > index) return i;
  out.byte(COLON);
  writeNode(json, json.listed(list + 2 * index + 1), out, limit);
  return index + 1;
};

/** Whether the bytes between two nodes are this separator, and at most a space. */
const isOnly = (separator: number, words: DataView, start: number, end: number): boolean => {
  const isShort = end === start + 1 || (end === start + 2 && words.getUint8(start + 1) === SPACE);
  return isShort && words.getUint8(start) === separator;
};

/** In valid JSON, a line break and the indentation after it are never inside a string. */
function writeJoined(json: Nodes, node: JsonNode, out: ByteWriter): void {
  const { bytes } = json.viewsOf(node);
  const end = json.end(node);
  let isIndent = false;
  for (let at = json.start(node); at < end; at++) {
    const byte = bytes[at]!;
    isIndent = byte === Char.LF || byte === Char.CR || (isIndent && Char.isSpace(byte));
    if (!isIndent) out.byte(byte);
  }
}
