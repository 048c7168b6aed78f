import type { Message } from 'node-rdkafka';
import { nameOf } from '../../base/partition.js';
import { entryOf } from '../batches/packer.js';

export type { Message };

/** About what the objects of one header take. */
const HEADER_OVERHEAD_BYTES = 200;

/** The key, the value and the headers' values, where there are any. */
export function buffersOf({ key, value, headers = [] }: Message): Buffer[] {
  const fields = [key, value, ...headers.map((header) => entryOf(header)[1])];
  return fields.filter((field) => Buffer.isBuffer(field));
}

/** The memory that a message holds. */
export function sizeOf({ key, size, headers }: Message): number {
  let bytes = size + (key?.length ?? 0);
  if (headers === undefined) return bytes;
  for (const header of headers) {
    const [name, value] = entryOf(header);
    bytes += HEADER_OVERHEAD_BYTES + name.length + value.length;
  }
  return bytes;
}

/** A real record may be so, but this is also what librdkafka makes of the format of Kafka 0.10. */
export function isBlank({ key, value, headers }: Message): boolean {
  return value === null && key === null && headers === undefined;
}

/** node-rdkafka gives a null value as an empty one, and decodes each name as an object's key. */
export function mayHaveAlteredHeaders({ headers = [] }: Message): boolean {
  return headers.some((header) => {
    const [name, value] = Object.entries(header)[0] ?? [];
    return name === undefined || name.includes('\uFFFD') || value?.length === 0;
  });
}

export function splitByPartition(messages: Message[]): Map<string, Message[]> {
  const runs = new Map<string, Message[]>();
  let run: Message[] = [];
  for (const message of messages) {
    // A partition's messages come in long stretches, so a name is rarely made.
    if (message.partition !== run[0]?.partition || message.topic !== run[0].topic) {
      run = runs.get(nameOf(message)) ?? [];
      runs.set(nameOf(message), run);
    }
    run.push(message);
  }
  return runs;
}

/** Each part ends with the message that takes it to `bytes`. */
export function splitBySize(messages: Message[], bytes: number): Message[][] {
  const parts: Message[][] = [];
  for (let start = 0, end = 0; start < messages.length; start = end) {
    for (let size = 0; end < messages.length && size < bytes;) size += sizeOf(messages[end++]!);
    parts.push(messages.slice(start, end));
  }
  return parts;
}
