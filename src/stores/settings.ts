import { z } from 'zod';
import { messageOf, PenstockError } from '../base/errors.js';
import { formatLocation, parseEndpoint, parseLocation } from './location.js';

const STORAGE_CLASSES = {
  oss: ['Standard', 'IA', 'Archive', 'ColdArchive', 'DeepColdArchive'],
  s3: [
    'STANDARD',
    'STANDARD_IA',
    'ONEZONE_IA',
    'INTELLIGENT_TIERING',
    'GLACIER_IR',
    'GLACIER',
    'DEEP_ARCHIVE',
  ],
} as const;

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
    'Where files go: `oss://bucket/prefix`, `s3://bucket/prefix` or `file:///directory`.',
  ),
  region: z
    .string()
    .trim()
    .toLowerCase()
    .overwrite((region) => region.replace(/^oss-/, ''))
    .regex(/^(?!.*-internal$)[a-z]+(-[a-z0-9]+)+$/, 'expected a region such as cn-hangzhou')
    .optional()
    .describe(
      "The bucket's region, such as `cn-hangzhou`. By default, the one in the endpoint's name, or that of the ECS instance. For S3, that of the AWS settings.",
    ),
  endpoint: normalizedBy(parseEndpoint)
    .optional()
    .describe(
      "The OSS or S3 host, over HTTPS unless it starts with `http://`. By default, the region's internal endpoint on ECS in that region, and its public one elsewhere.",
    ),
  addressing: z
    .enum(['virtual', 'path', 'cname'])
    .optional()
    .describe(
      "Where a request names the bucket: before the endpoint's host (`virtual`), in the `path`, or nowhere, because the host stands for the bucket (`cname`). By default, what the cloud's own host needs; any other host gets `cname` for OSS and `path` for S3.",
    ),
  encryption: z
    .enum(['AES256', 'KMS', 'SM4'])
    .optional()
    .describe("Server-side encryption of every object. By default, the bucket's own setting."),
  encryptionKeyId: z
    .string()
    .regex(/^[\x21-\x7e]+$/, 'expected the ID of a KMS key')
    .optional()
    .describe('The key for `encryption: KMS`. By default, the key that the store manages.'),
  storageClass: z
    .enum([...STORAGE_CLASSES.oss, ...STORAGE_CLASSES.s3])
    .optional()
    .describe(
      "The storage class of data files, by its OSS or S3 name. By default, the bucket's. The log, dead letters and a table's metadata are always Standard.",
    ),
});

export type StoreSettings = z.output<typeof storeSettings>;
export type Addressing = NonNullable<StoreSettings['addressing']>;

/** Refuses settings that do not fit each other or the kind of store. It connects to nothing. */
export function checkStoreSettings(settings: StoreSettings): void {
  const { addressing, encryption, encryptionKeyId, storageClass } = settings;
  const { scheme } = parseLocation(settings.url);
  const refuse = (message: string): never => {
    throw new PenstockError('config.store', message);
  };
  if (scheme === 'file') {
    if (encryption ?? encryptionKeyId) refuse('encryption needs an oss:// or s3:// URL');
    return;
  }
  if (addressing === 'cname' && !settings.endpoint) refuse('addressing: cname needs an endpoint');
  if (encryptionKeyId && encryption !== 'KMS') refuse('encryptionKeyId needs encryption: KMS');
  if (scheme === 's3' && encryption === 'SM4') refuse('encryption: S3 takes AES256 or KMS');
  if (storageClass && !storageClassOn(scheme, settings)) {
    refuse(`storageClass: ${scheme}:// takes one of ${STORAGE_CLASSES[scheme].join(', ')}`);
  }
}

/** In the store's own spelling: OSS has `Standard`, and S3 `STANDARD`. */
export function storageClassOn<Scheme extends 'oss' | 's3'>(
  scheme: Scheme,
  { storageClass }: StoreSettings,
): (typeof STORAGE_CLASSES)[Scheme][number] | undefined {
  return STORAGE_CLASSES[scheme].find((name) => name.toLowerCase() === storageClass?.toLowerCase());
}
