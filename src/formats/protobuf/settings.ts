import { z } from 'zod';
import { checkSchemaSource, registryShape } from '../registry/settings.js';

export const protobufSettings = z
  .strictObject({
    schema: z.string().optional().describe('A `.proto` file, relative to the config file.'),
    message: z
      .string()
      .optional()
      .describe("The values' message, such as `shop.Event`. It is needed if the file has several."),
    importPaths: z
      .array(z.string())
      .default([])
      .describe("Folders to search for imports first, like protoc's `-I`."),
    timestamps: z
      .enum(['exact', 'us'])
      .default('exact')
      .describe('`us` cuts each `Timestamp` to the microsecond, which every reader can hold.'),
    ...registryShape,
  })
  .superRefine(checkSchemaSource)
  .refine(({ registry, message }) => !registry || message === undefined, {
    path: ['message'],
    error: 'has no effect with `registry`, where each value names its message',
  });

export type ProtobufSettings = z.output<typeof protobufSettings>;
