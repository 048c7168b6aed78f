import { z } from 'zod';

export const debeziumSettings = z.strictObject({
  placeholder: z
    .string()
    .min(1)
    .default('__debezium_unavailable_value')
    .describe("The connector's `unavailable.value.placeholder`."),
  decimals: z
    .enum(['precise', 'string'])
    .optional()
    .describe(
      "The connector's `decimal.handling.mode`. It is needed only for a declared decimal that has " +
        'no schema and reads both as base64 and as digits.',
    ),
});

export type DebeziumSettings = z.output<typeof debeziumSettings>;
