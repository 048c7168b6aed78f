import { hasCode, messageOf, PenstockError } from '../errors.js';
import { MAX_OUTPUTS_PER_RECORD, tooManyOutputs } from '../record-limits.js';
import { BYTE_ORDER_MARK, COMMA, CR, isSpace, LF, OPEN_BRACE, OPEN_BRACKET } from './chars.js';
import type { JsonDocument } from './document.js';

/** Starts each text of a JSON sequence, RFC 7464. */
const RECORD_SEPARATOR = 0x1e;
/** A zero, and the schema's id. */
const REGISTRY_HEADER_BYTES = 5;

export type ByteRange = [start: number, end: number];

/** Skips the Schema Registry's header. UTF-16 starts with a zero too, but not with two. */
export function afterRegistryHeader(bytes: Buffer, start: number, end: number): number {
  const body = start + REGISTRY_HEADER_BYTES;
  if (bytes[start] !== 0 || body >= end) return start;
  return bytes[start + 1] === 0 || isContainerAt(bytes, body) ? body : start;
}

/**
 * Finds the documents in bytes that are not one, or returns undefined if they are no such series.
 * Only objects and arrays may share a line, so that `1,2,3` is not taken for three documents.
 */
export function documentsIn(
  json: JsonDocument,
  bytes: Buffer,
  start: number,
  end: number,
): ByteRange[] | undefined {
  const spans: ByteRange[] = [];
  let mayShareLine = false;
  // Text in UTF-16 would look like scalars between zeros.
  if (bytes[start] === 0 || (bytes[start + 1] === 0 && start + 1 < end)) return undefined;
  const hasMark = BYTE_ORDER_MARK.equals(bytes.subarray(start, start + BYTE_ORDER_MARK.length));
  for (let at = hasMark ? start + BYTE_ORDER_MARK.length : start; ;) {
    let isNewLine = spans.length === 0;
    for (; at < end && (isSpace(bytes[at]!) || endsLine(bytes[at]!)); at++) {
      isNewLine ||= endsLine(bytes[at]!);
    }
    if (at === end) return spans.length > 0 ? spans : undefined;
    if (mayShareLine && bytes[at] === COMMA) {
      do at++;
      while (at < end && isSpace(bytes[at]!));
      if (at === end || !isContainerAt(bytes, at)) return undefined;
    }
    const isContainer = isContainerAt(bytes, at);
    if (!isNewLine && !(mayShareLine && isContainer)) return undefined;
    if (spans.length === MAX_OUTPUTS_PER_RECORD) throw tooManyOutputs();
    try {
      spans.push([at, (at = json.end(json.parseFirst(bytes, at, end)))]);
    } catch (cause) {
      if (spans.length === 0 || !hasCode(cause, 'record.invalid-json')) throw cause;
      const message = `${messageOf(cause)}, in document ${spans.length + 1} of the value`;
      throw new PenstockError('record.invalid-json', message, { cause });
    }
    mayShareLine = isContainer;
  }
}

function endsLine(byte: number): boolean {
  return byte === LF || byte === CR || byte === RECORD_SEPARATOR || byte === 0;
}

function isContainerAt(bytes: Buffer, at: number): boolean {
  return bytes[at] === OPEN_BRACE || bytes[at] === OPEN_BRACKET;
}
