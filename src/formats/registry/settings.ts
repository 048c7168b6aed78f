import { z } from 'zod';
import { duration } from '../../base/quantities.js';

/** None of this shapes the output, and some of it is secret: keep it out of hashes and logs. */
export const registryShape = {
  registry: z
    .url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' })
    .refine((url) => !url.includes('@'), 'give credentials as `username` and `password`')
    .optional()
    .describe('The URL of a Confluent-compatible Schema Registry.'),
  username: z.string().optional().describe('For basic authentication: a user or an API key.'),
  password: z.string().optional().describe('For basic authentication.'),
  token: z
    .string()
    .trim()
    .regex(/^[!-~]*$/, 'expected printable ASCII with no spaces')
    .optional()
    .describe('For bearer authentication.'),
  timeout: duration.prefault('10s').describe('How long one request may take.'),
};

/** Of a format whose schemas are in a file or in a registry. */
type Section = z.output<z.ZodObject<typeof registryShape>> & { schema?: string | undefined };

export type RegistrySettings = Section & { registry: string };

export function checkSchemaSource(section: Section, context: z.RefinementCtx): void {
  const { schema, registry, username, password, token } = section;
  const refuse = (message: string, ...path: string[]): void =>
    context.addIssue({ code: 'custom', message, path });
  if ((schema === undefined) === (registry === undefined)) {
    refuse('give either `schema`, a file, or `registry`, a URL');
  }
  if (token && username) refuse('give either `token` or `username` and `password`', 'token');
  if (password && !username) refuse('`password` needs a `username`', 'password');
}

export function registryOf(section: Section | undefined): RegistrySettings | undefined {
  return section?.registry === undefined ? undefined : { ...section, registry: section.registry };
}
