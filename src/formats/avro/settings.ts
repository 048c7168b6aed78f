import { z } from 'zod';
import { checkSchemaSource, registryShape } from '../registry/settings.js';

export const avroSettings = z
  .strictObject({
    schema: z
      .string()
      .optional()
      .describe('An `.avsc` file, relative to the config file, for values that have no header.'),
    ...registryShape,
  })
  .superRefine(checkSchemaSource);

export type AvroSettings = z.output<typeof avroSettings>;
