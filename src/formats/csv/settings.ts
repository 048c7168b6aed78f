import { z } from 'zod';
import { columnsSetting, parseScalarType, SCALAR_TYPE_NAMES } from '../columns/settings.js';
import type { Complain, DeclaredFields } from '../columns/settings.js';
import type { Column, ScalarType } from '../columns/types.js';

const delimiter = z
  .string()
  .regex(/^[^\r\n"\uFEFF]{1,8}$/u, 'expected 1 to 8 characters, with no quote or line break')
  .refine((text) => text !== '\\t', 'for a tab, write "\\t" in double quotes')
  .default(',')
  .describe('What separates fields.');

function readColumns(entries: DeclaredFields, complain: Complain): Column<ScalarType>[] {
  return entries.map(([name, written]) => {
    // JavaScript moves such keys to the front of an object, which would reorder the columns.
    if (/^\d+$/.test(name)) complain([name], 'a column needs a name that is not only digits');
    const type = parseScalarType(written);
    if (!type) complain([name], `expected ${SCALAR_TYPE_NAMES}`);
    return { name, type: type ?? { kind: 'string' } };
  });
}

export const csvInputSettings = z.strictObject({
  columns: columnsSetting(readColumns).describe(
    'The name and type of each field, in order, such as `id: long`.',
  ),
  delimiter,
  quoting: z
    .boolean()
    .default(true)
    .describe('Read double quotes as RFC 4180 does. If off, they are ordinary characters.'),
  nullText: z
    .string()
    .optional()
    .describe(
      'Text that means null, such as `\\N`. An empty field is null unless it is a string or binary.',
    ),
  skipHeaders: z
    .boolean()
    .default(false)
    .describe('Drop a record that only repeats the names of the columns.'),
});

export type CsvInputSettings = z.output<typeof csvInputSettings>;

export const csvOutputSettings = z
  .strictObject({
    columns: z
      .array(z.string())
      .min(1)
      .refine((names) => new Set(names).size === names.length, 'a column is named twice')
      .optional()
      .describe(
        'The fields to write, in order; a record with any other is a dead letter. Without it, ' +
          "the columns are those of the sink's schema, which only grows.",
      ),
    delimiter,
    header: z.boolean().default(true).describe('Start each file with the names of its columns.'),
    nullText: z
      .string()
      .regex(/^[^\r\n"]*$/, 'expected text with no quote or line break')
      .default('')
      .describe('Written for null or a missing field. A string with this text is quoted.'),
    spreadsheet: z
      .boolean()
      // With no default, it stays out of the config hash of pipelines that do not use it.
      .optional()
      .describe(
        'For Excel: start each file with a byte-order mark, and put an apostrophe before text ' +
          'that would be taken for a formula. Off by default.',
      ),
  })
  .refine((csv) => csv.header || csv.columns, {
    path: ['header'],
    error: 'without a header, nothing says what the columns are: list them in `columns`',
  })
  .refine((csv) => !csv.nullText.includes(csv.delimiter), {
    path: ['nullText'],
    error: 'expected text without the delimiter',
  });

export type CsvOutputSettings = z.output<typeof csvOutputSettings>;
