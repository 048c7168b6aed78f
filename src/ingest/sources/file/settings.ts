import { basename } from 'node:path';
import { z } from 'zod';
import { sourceType } from '../../source.js';

const MAX_TOPIC_LENGTH = 249;

export const fileSource = sourceType({
  settings: z
    .strictObject({
      path: z.string().min(1).describe('The file to follow. Each line is a record.'),
    })
    .describe('The lines of one local file, as they are written.'),
  advice: 'Check the file and the disk that it is on.',
  describe: ({ path }) => ({
    name: 'the file',
    topics: { topics: [topicOfFile(path)] },
    reads: { path },
    offsetsAreBytes: true,
  }),
});

/** The file's name, in the characters that a topic's may have. */
export function topicOfFile(path: string): string {
  return basename(path)
    .replace(/^\.|[^\w.-]/gu, '_')
    .slice(0, MAX_TOPIC_LENGTH);
}
