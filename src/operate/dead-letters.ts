import { messageOf, PenstockError } from '../base/errors.js';
import { nameOf, type TopicPartition } from '../base/partition.js';
import { DEAD_LETTER_FOLDER, parseFileKey } from '../commit/file-name.js';
import { type Envelope, parseEnvelope } from '../formats/parse-envelope.js';
import type { Store } from '../stores/store.js';
import { LF } from '../transform/json/chars.js';
import { type Access, listObjects } from './access.js';

/** A file that is being read, and its next dead letter. */
interface Cursor {
  next: Envelope;
  rest: AsyncGenerator<Envelope, void>;
}

/**
 * A partition's dead letters below `until`, in offset order and each once. Files list in the order
 * of their first offsets, but they overlap after a seek backwards, so they are merged.
 */
export async function* deadLettersOf(
  access: Access,
  partition: TopicPartition,
  until: number,
): AsyncGenerator<Envelope> {
  const cursors = new Set<Cursor>();
  /** A name has no topic, but a log has only one. */
  const foreignLogs = new Set<string>();
  let previous: Envelope | undefined;

  async function* takeBelow(limit: number): AsyncGenerator<Envelope> {
    while (cursors.size > 0) {
      const cursor = [...cursors].reduce((a, b) => (b.next.offset < a.next.offset ? b : a));
      const letter = cursor.next;
      if (letter.offset >= limit) return;
      if (letter.offset === previous?.offset) checkSame(letter, previous);
      else yield (previous = letter);
      const { value } = await cursor.rest.next();
      if (value) cursor.next = value;
      else cursors.delete(cursor);
    }
  }

  try {
    const prefix = `${DEAD_LETTER_FOLDER}/part-${partition.partition}-`;
    for await (const { key } of listObjects(access, prefix)) {
      const name = parseFileKey(key);
      if (!name || foreignLogs.has(name.logId)) continue;
      if (name.firstOffset >= until) break;
      yield* takeBelow(name.firstOffset);
      const rest = envelopesIn(access.store, key);
      const { value: next } = await rest.next();
      if (next?.topic === partition.topic) {
        cursors.add({ next, rest });
      } else if (next) {
        foreignLogs.add(name.logId);
        await rest.return();
      }
    }
    yield* takeBelow(until);
  } finally {
    for (const { rest } of cursors) await rest.return();
  }
}

function checkSame(a: Envelope, b: Envelope): void {
  const sameValue = a.value && b.value ? a.value.equals(b.value) : a.value === b.value;
  if (sameValue && a.timestamp === b.timestamp) return;
  throw new PenstockError(
    'kafka.record-differs',
    `two different dead letters have offset ${a.offset} of ${nameOf(a)}, so the topic was ` +
      `created anew; move one topic's files out of ${DEAD_LETTER_FOLDER}/`,
  );
}

async function* envelopesIn(store: Store, key: string): AsyncGenerator<Envelope, void> {
  let lineNumber = 0;
  for await (const line of linesIn(store.read(key))) {
    lineNumber++;
    if (line.trim() === '') continue;
    try {
      yield parseEnvelope(line);
    } catch (cause) {
      const message = `${store.url}/${key}, line ${lineNumber}: ${messageOf(cause)}`;
      throw new PenstockError('format.bad-envelope', message, { cause });
    }
  }
}

/** `readline` would also split at U+2028, which JSON strings may hold. */
async function* linesIn(pieces: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let begun: Buffer[] = [];
  for await (let piece of pieces) {
    for (let end; (end = piece.indexOf(LF)) >= 0; piece = piece.subarray(end + 1)) {
      yield Buffer.concat([...begun, piece.subarray(0, end)]).toString();
      begun = [];
    }
    begun.push(piece);
  }
  yield Buffer.concat(begun).toString();
}
