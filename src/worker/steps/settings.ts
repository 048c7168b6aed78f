import { z } from 'zod';
import { lookupSettings } from '../lookup/settings.js';
import { adviceOnComputed } from './computed-text.js';

const fields = z.union([z.string().transform((field) => [field]), z.array(z.string()).min(1)], {
  error: 'expected a field or a list of fields',
});

function refuseComputed(constant: unknown, context: z.RefinementCtx): void {
  const advice = adviceOnComputed(constant);
  if (advice === undefined) return;
  const message = `would be stored as it is written. ${advice}. To store it so, write { literal: … }`;
  context.addIssue({ code: 'custom', message });
}

const template = z
  .string()
  .refine(
    (text) => !/\{\{( *\.\w| +[\w.]+ +\}\})/.test(text),
    'a placeholder has single braces and no leading dot, as in {user.id}',
  );

const assigned = z.union(
  [
    z.string(),
    z.number(),
    z.bigint(),
    z.boolean(),
    z.null(),
    z.array(z.unknown()),
    z.strictObject({ from: z.string().describe('A field to copy.') }),
    z.strictObject({ expr: z.string().describe('An [expression](expressions.md) to compute.') }),
    z.strictObject({ template: template.describe('Text with `{field}` placeholders.') }),
    z.strictObject({
      literal: z
        .unknown()
        .describe('Any constant, such as an object, or text that looks like a formula.'),
    }),
  ],
  {
    error:
      'expected a constant, { from: field }, { expr: formula }, { template: text } or { literal: object }',
  },
);

const mask = z.strictObject({
  fields: fields.describe('The fields to mask.'),
  with: z.string().default('****').describe('The text that takes the place of the value.'),
  keepLast: z
    .int()
    .min(0)
    .default(0)
    .describe('How many final characters stay readable, in a value that is longer than that.'),
});

const hash = z.strictObject({
  fields: fields.describe('The fields to replace with their SHA-256, in hexadecimal.'),
  secret: z
    .string()
    .min(1)
    .optional()
    .describe('Makes it an HMAC, so that guessable values cannot be found by trying them.'),
});

const flatten = z.strictObject({
  field: z
    .string()
    .default('record:value')
    .describe('The object whose nested objects are dissolved.'),
  separator: z.string().default('_').describe('What joins the names.'),
});

const actions = {
  module: z.string().describe('A TypeScript or JavaScript file, relative to the config file.'),
  filter: z.string().describe('A condition. Records that do not meet it are dropped.'),
  set: z
    .record(z.string(), assigned.superRefine(refuseComputed))
    .describe('Fields and what to put in them.'),
  rename: z.record(z.string(), z.string()).describe('Old fields and their new places.'),
  remove: fields.describe('Fields to take out.'),
  keep: fields.describe('The only fields of the value that stay.'),
  cast: z
    .record(z.string(), z.enum(['string', 'integer', 'number', 'boolean', 'json']))
    .describe('Fields and their new types. A value that does not fit makes a dead letter.'),
  mask: z
    .union([fields.transform((names) => mask.parse({ fields: names })), mask])
    .describe('Fields to hide behind fixed text.'),
  hash: z
    .union([fields.transform((names) => hash.parse({ fields: names })), hash])
    .describe('Fields to replace with a digest.'),
  flatten: z
    .union([z.string().transform((field) => flatten.parse({ field })), flatten])
    .describe('An object to flatten: `value`, or a field.'),
  lookup: lookupSettings.describe('Adds the fields of the row that a key finds in a file.'),
  split: z.string().describe('An array. Each element makes a record, and takes its place there.'),
};

const MAX_CONCURRENCY = 1000;
const ACTIONS = Object.keys(actions);

export const stepSettings = z
  .strictObject(actions)
  .partial()
  .extend({
    when: z.string().optional().describe('A condition. Other records skip the step.'),
    concurrency: z
      .int()
      .min(1)
      .max(MAX_CONCURRENCY)
      .optional()
      .describe(
        'How many records an async `module` may hold at once in each worker. The default is 1.',
      ),
  })
  .refine((step) => step.concurrency === undefined || step.module !== undefined, {
    path: ['concurrency'],
    error: 'is for a `module` step',
  })
  .refine((step) => ACTIONS.filter((action) => action in step).length === 1, {
    error: `each step has exactly one of ${ACTIONS.join(', ')}`,
    when: ({ issues }) => issues.length === 0,
  });

export type StepSettings = z.output<typeof stepSettings>;
export type Assigned = z.output<typeof assigned>;
export type MaskSettings = z.output<typeof mask>;
export type HashSettings = z.output<typeof hash>;
export type FlattenSettings = z.output<typeof flatten>;
export type CastType = NonNullable<StepSettings['cast']>[string];
