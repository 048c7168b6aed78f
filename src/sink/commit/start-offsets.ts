import { z } from 'zod';
import { errorMaker } from '../../base/errors.js';
import { parseRecord } from './open-record.js';
import { type Access, createOrRead } from './access.js';
import { staleAnswer } from './retry.js';

const startsSchema = z.object({ version: z.literal(1), offsets: z.array(z.int()) });

/**
 * Settles what `start: latest` means for a topic: its end offsets, by partition, as the first
 * daemon saw them. A partition that is added later has none, and so is read from its beginning.
 */
export async function pinStartOffsets(
  { store, retry }: Access,
  topic: string,
  offsets: number[],
): Promise<number[]> {
  const key = `_penstock/start/${topic}.json`;
  const url = `${store.url}/${key}`;
  const bytes = Buffer.from(`${JSON.stringify({ version: 1, offsets })}\n`);
  return retry(async () => {
    const pinned = await createOrRead(store, key, bytes);
    if (!pinned) throw staleAnswer(`a read of ${url}`);
    return parseRecord(pinned, startsSchema, url, errorMaker('log.damaged', `${url}: `)).offsets;
  });
}
