import { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { patternForm } from './forms.js';

const timeField = z.strictObject({
  field: z
    .string()
    .optional()
    .describe(
      'The field that holds the event time, such as `created_at`. Without it, folders follow ' +
        "the record's timestamp, and `pattern` and `timezone` serve only columns.",
    ),
  unit: z
    .enum(['s', 'ms', 'us', 'µs', 'μs', 'ns', 'iso'])
    .default('ms')
    .describe(
      'The unit of a number or numeric string since 1970. A time as text is always read, and ' +
        '`iso` accepts nothing else.',
    ),
  pattern: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe(
      "A form of text in Java's letters, such as `dd/MM/yyyy HH:mm`, or a list of them. It is " +
        'read besides the usual forms, in the field and in columns of dates and times.',
    ),
  timezone: z
    .string()
    .optional()
    .describe(
      "The zone of text that has no offset, in the field and in `timestamp` columns. The default is the sink's.",
    ),
  onInvalid: z
    .enum(['dead-letter', 'kafka', 'processing'])
    .default('dead-letter')
    .describe('What a missing, unreadable or absurd time becomes: a dead letter or another time.'),
});

function checkTime({ field, pattern, timezone }: TimeField, context: z.RefinementCtx): void {
  const complain = (setting: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [setting], message });
  if ((field ?? pattern ?? timezone) === undefined) complain('field', 'is required');
  try {
    const forms = [pattern ?? []].flat().map(patternForm);
    if (field !== undefined && forms.length > 0 && !forms.some((form) => form.hasDate)) {
      complain('pattern', 'the time of a record needs a year, a month and a day');
    }
  } catch (error) {
    complain('pattern', messageOf(error));
  }
}

export const timeSettings = z
  .union([z.enum(['kafka', 'processing']), timeField.superRefine(checkTime)], {
    error: 'expected kafka, processing or a field, such as { field: created_at, unit: ms }',
  })
  .default('kafka')
  .describe("The time that folders follow: the record's timestamp, the clock or a field.");

export type TimeSettings = z.output<typeof timeSettings>;
export type TimeField = z.output<typeof timeField>;
