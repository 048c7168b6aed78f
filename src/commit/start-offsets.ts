import { z } from 'zod';
import { type LogAccess, readObject } from './partition-log.js';

const startsSchema = z.object({ version: z.literal(1), offsets: z.array(z.int()) });

/**
 * Settles what `start: latest` means for a topic: its end offsets, by partition, as the first
 * daemon saw them. A partition that is added later has none, and so is read from its beginning.
 */
export async function pinStartOffsets(
  { store, retry }: LogAccess,
  topic: string,
  offsets: number[],
): Promise<number[]> {
  const key = `_penstock/start/${topic}.json`;
  await retry(() => store.create(key, Buffer.from(`${JSON.stringify({ version: 1, offsets })}\n`)));
  const pinned = await retry(() => readObject(store, key));
  return pinned ? startsSchema.parse(JSON.parse(pinned.toString())).offsets : offsets;
}
