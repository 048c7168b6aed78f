import { z } from 'zod';
import { fixedText } from '../../../base/fixed-text.js';
import { describeDirect } from '../../direct/describe.js';
import type { TargetType } from '../../target.js';

const settings = z.strictObject({
  level: z
    .enum(['trace', 'debug', 'info', 'warn', 'error'])
    .default('info')
    .describe('The level of each entry. It is written whatever the log level of the daemon.'),
  message: fixedText(z.string(), 'takes no placeholders; each entry has the record beside it')
    .default('')
    .describe('The message of each entry.'),
});

export const log: TargetType<typeof settings> = {
  settings: settings.describe("The daemon's log, at least once."),
  describe: (own, common) => ({
    ...describeDirect(common, async (request) => (await import('./log.js')).openLog(own, request)),
    deadLetterPlace: () => "the daemon's log",
    forgets: 'a `log` sink keeps no position',
  }),
};
