import { z } from 'zod';
import { charsetSetting } from '../../base/charset.js';

export const lookupSettings = z.strictObject({
  file: z.string().describe('A CSV or JSON Lines file, relative to the config file.'),
  key: z.string().describe("The record's field that finds a row."),
  column: z
    .string()
    .optional()
    .describe("The file's column that holds the keys. The default is the last name in `key`."),
  into: z
    .string()
    .optional()
    .describe("The field that gets the row's other columns. Without it, each becomes a field."),
  types: z
    .record(z.string(), z.enum(['string', 'integer', 'number', 'boolean']))
    .optional()
    .describe('Columns of a CSV file and their types. The others are text.'),
  charset: charsetSetting.optional().describe("The file's encoding, if it is not UTF-8 or UTF-16."),
  onMissing: z
    .enum(['skip', 'dead-letter'])
    .default('skip')
    .describe('What a record with no row does: it skips the step, or becomes a dead letter.'),
});

export type LookupSettings = z.output<typeof lookupSettings>;
