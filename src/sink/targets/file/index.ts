import { resolve } from 'node:path';
import { z } from 'zod';
import { fixedText } from '../../../base/fixed-text.js';
import { describeDirect } from '../../direct/describe.js';
import type { TargetType } from '../../target.js';
import { deadLetterPath } from './paths.js';

const settings = z.strictObject({
  path: fixedText(
    z.string().min(1),
    'is one file, and takes no placeholders; for folders by field or time, use `sink.url: file:///directory` with `sink.path`',
  ).describe('The file to append to. It is created if it is not there.'),
});

export const file: TargetType<typeof settings> = {
  settings: settings.describe('One local file.'),
  describe: ({ path }, common) => ({
    ...describeDirect(
      common,
      async (request) => (await import('./open.js')).openFileTarget(path, request),
      { takesHeader: true },
    ),
    deadLetterPlace: (_, baseDir) => deadLetterPath(resolve(baseDir, path)),
    appendsTo: { path, setting: ['file', 'path'] },
  }),
};
