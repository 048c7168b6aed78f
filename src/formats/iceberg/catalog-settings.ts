import { z } from 'zod';
import { duration } from '../../base/quantities.js';

const address = z
  .url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' })
  .refine((url) => !url.includes('@'), 'give credentials as `clientId` and `clientSecret`');
const word = z.string().regex(/^[\w-]+$/, 'expected letters, digits and hyphens');

/** None of this shapes the output, and some of it is secret: keep it out of hashes and logs. */
export const catalogSettings = z
  .strictObject({
    uri: address
      .refine((url) => !/[?#]/.test(url), 'expected no query; a warehouse goes in `warehouse`')
      .overwrite((url) => url.replace(/(\/v1)?\/*$/, ''))
      .describe("The REST catalog's address, up to `/v1`."),
    warehouse: z.string().optional().describe("The warehouse, such as a table bucket's ARN."),
    token: z
      .string()
      .trim()
      .regex(/^[!-~]+$/, 'expected printable ASCII with no spaces')
      .optional()
      .describe('For bearer authentication.'),
    clientId: z.string().min(1).optional().describe('For OAuth, with client credentials.'),
    clientSecret: z.string().min(1).optional().describe('For OAuth.'),
    tokenUrl: address.optional().describe('For OAuth. By default, `<uri>/v1/oauth/tokens`.'),
    scope: z.string().optional().describe('For OAuth. By default, `catalog`.'),
    sigv4: z
      .strictObject({
        service: word.describe(
          "The name to sign for. `osstables` and `DlfNext` take Alibaba Cloud's keys, and others AWS's.",
        ),
        region: word.describe('The region to sign for.'),
      })
      .optional()
      .describe(
        'Sign requests with SigV4. By default, they are signed for the hosts of OSS Tables, DLF, S3 Tables and Glue.',
      ),
    storage: z
      .strictObject({
        endpoint: address.optional().describe("The host of the tables' bucket."),
        region: word.optional().describe("The bucket's region."),
        addressing: z.enum(['virtual', 'path']).optional().describe("As the sink's `addressing`."),
      })
      .optional()
      .describe(
        "How to reach tables outside the sink's `url`. By default, as the catalog says, or else as the sink does.",
      ),
    timeout: duration.optional().describe('How long one request may take. By default, 30s.'),
  })
  .refine((own) => [own.token, own.clientSecret, own.sigv4].filter(Boolean).length <= 1, {
    error: 'give only one of `token`, `clientSecret` and `sigv4`',
  })
  .refine((own) => own.clientSecret ?? !(own.clientId ?? own.tokenUrl ?? own.scope), {
    path: ['clientSecret'],
    error: 'OAuth needs a `clientSecret`',
  });

export type CatalogSettings = z.output<typeof catalogSettings>;
