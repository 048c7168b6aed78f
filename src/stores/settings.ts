import { z } from 'zod';
import { messageOf } from '../base/errors.js';
import { formatLocation, parseEndpoint, parseLocation } from './location.js';

function normalizedBy(normalize: (text: string) => string): z.ZodType<string, string> {
  return z.string().transform((text, context) => {
    try {
      return normalize(text);
    } catch (error) {
      // The text stays out of the issue, because it may hold a secret.
      context.issues.push({ code: 'custom', message: messageOf(error), input: '' });
      return z.NEVER;
    }
  });
}

export const storeSettings = z.strictObject({
  url: normalizedBy((url) => formatLocation(parseLocation(url))).describe(
    'Where files go: `oss://bucket/prefix` or `file:///directory`.',
  ),
  region: z
    .string()
    .trim()
    .toLowerCase()
    .overwrite((region) => region.replace(/^oss-/, ''))
    .regex(/^(?!.*-internal$)[a-z]+(-[a-z0-9]+)+$/, 'expected a region such as cn-hangzhou')
    .optional()
    .describe(
      "The bucket's region, such as `cn-hangzhou`. By default, the one in the endpoint's name, or that of the ECS instance.",
    ),
  endpoint: normalizedBy(parseEndpoint)
    .optional()
    .describe(
      "The OSS host, over HTTPS unless it starts with `http://`. By default, the region's internal endpoint on ECS in that region, and its public one elsewhere.",
    ),
  encryption: z
    .enum(['AES256', 'KMS', 'SM4'])
    .optional()
    .describe("Server-side encryption of every object. By default, the bucket's own setting."),
  encryptionKeyId: z
    .string()
    .regex(/^[\x21-\x7e]+$/, 'expected the ID of a KMS key')
    .optional()
    .describe('The key for `encryption: KMS`. By default, the key that OSS manages.'),
  storageClass: z
    .enum(['Standard', 'IA', 'Archive', 'ColdArchive', 'DeepColdArchive'])
    .optional()
    .describe(
      "The storage class of data files. By default, the bucket's. The log and dead letters are always Standard.",
    ),
});

export type StoreSettings = z.output<typeof storeSettings>;
