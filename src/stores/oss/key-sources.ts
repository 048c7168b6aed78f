import type { AwsCredentialIdentity } from '@smithy/types';
import { PenstockError, messageOf } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import { asShortage } from '../errors.js';
import { isOn, type Machine } from './machine.js';
import type { Keys } from './sdk.js';

type Library = Omit<typeof import('@alicloud/credentials'), 'default'>;
type Provider = Pick<InstanceType<Library['URICredentialsProvider']>, 'getCredentials'>;

export interface KeySource {
  /** For messages: `the ECS RAM role`. */
  name: string;
  /** Its keys expire, and it can give newer ones. */
  renewable: boolean;
  /** Returns the same keys until they near their expiry, unless `fresh` ones are asked for. */
  fetch(options: { fresh: boolean }): Promise<Keys>;
}

const TIMEOUT_MS = 2 * SECOND;

const KEY_VARIABLES = [
  [
    'ALIBABA_CLOUD_ACCESS_KEY_ID',
    'ALIBABA_CLOUD_ACCESS_KEY_SECRET',
    'ALIBABA_CLOUD_SECURITY_TOKEN',
  ],
  ['OSS_ACCESS_KEY_ID', 'OSS_ACCESS_KEY_SECRET', 'OSS_SESSION_TOKEN'],
] as const;

const HOW_TO_GIVE_KEYS =
  'set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET, or give the machine a RAM role';

/**
 * The first source that is set up. The library's own chain would fall through to another identity
 * when one fails, and stay with the last that it tried.
 */
export function chooseKeySource({ env, metadataUrl }: Machine): KeySource {
  const names = KEY_VARIABLES.find(([id, secret]) => env[id]?.trim() || env[secret]?.trim());
  if (names) return fromVariables(env, names);
  if (env.ALIBABA_CLOUD_OIDC_TOKEN_FILE) return fromOidc(env);
  if (env.ALIBABA_CLOUD_CREDENTIALS_URI) return fromUri(env.ALIBABA_CLOUD_CREDENTIALS_URI);
  if (metadataUrl) return fromInstanceRole(env, metadataUrl);
  throw new PenstockError('store.no-credentials', `found no OSS credentials; ${HOW_TO_GIVE_KEYS}`);
}

export function inAwsTerms({
  accessKeyId,
  accessKeySecret,
  stsToken,
}: Keys): AwsCredentialIdentity {
  return { accessKeyId, secretAccessKey: accessKeySecret, sessionToken: stsToken };
}

function required(env: NodeJS.ProcessEnv, name: string): string {
  const value = env[name]?.trim();
  if (value && /^[\x20-\x7e]+$/.test(value)) return value;
  const problem = value ? 'has a character that is not printable ASCII' : 'is not set';
  throw new PenstockError(
    'store.no-credentials',
    `the OSS credentials need ${name}, which ${problem}`,
  );
}

function fromVariables(
  env: NodeJS.ProcessEnv,
  [id, secret, token]: (typeof KEY_VARIABLES)[number],
): KeySource {
  const keys = {
    accessKeyId: required(env, id),
    accessKeySecret: required(env, secret),
    stsToken: env[token]?.trim() ? required(env, token) : undefined,
  };
  return {
    name: id.replace('ACCESS_KEY_ID', '*'),
    renewable: false,
    fetch: () => Promise.resolve(keys),
  };
}

function fromOidc(env: NodeJS.ProcessEnv): KeySource {
  const roleArn = required(env, 'ALIBABA_CLOUD_ROLE_ARN');
  const providerArn = required(env, 'ALIBABA_CLOUD_OIDC_PROVIDER_ARN');
  return fromLibrary('the OIDC role', ({ OIDCRoleArnCredentialsProvider }) =>
    OIDCRoleArnCredentialsProvider.builder()
      .withRoleArn(roleArn)
      .withOIDCProviderArn(providerArn)
      .withOIDCTokenFilePath(env.ALIBABA_CLOUD_OIDC_TOKEN_FILE!)
      .withRoleSessionName(env.ALIBABA_CLOUD_ROLE_SESSION_NAME || 'penstock')
      .withConnectTimeout(TIMEOUT_MS)
      .withReadTimeout(TIMEOUT_MS)
      .build(),
  );
}

function fromUri(uri: string): KeySource {
  return fromLibrary('ALIBABA_CLOUD_CREDENTIALS_URI', ({ URICredentialsProvider }) =>
    URICredentialsProvider.builder()
      .withCredentialsURI(uri)
      .withConnectTimeout(TIMEOUT_MS)
      .withReadTimeout(TIMEOUT_MS)
      .build(),
  );
}

function fromInstanceRole(env: NodeJS.ProcessEnv, metadataUrl: string): KeySource {
  return fromLibrary('the ECS RAM role', ({ ECSRAMRoleCredentialsProvider: EcsProvider }) => {
    const provider = new EcsProvider(
      EcsProvider.builder()
        .withRoleName(env.ALIBABA_CLOUD_ECS_METADATA ?? '')
        .withDisableIMDSv1(isOn(env.ALIBABA_CLOUD_IMDSV1_DISABLED)),
    );
    // The library has no setting for the address of the service.
    const transport = provider as unknown as { doRequest: (request: { host: string }) => unknown };
    const { doRequest } = transport;
    const { host } = new URL(metadataUrl);
    transport.doRequest = (request) => doRequest(Object.assign(request, { host }));
    return provider;
  });
}

function fromLibrary(name: string, build: (library: Library) => Provider): KeySource {
  let provider: Provider | undefined;
  async function fetch({ fresh }: { fresh: boolean }): Promise<Keys> {
    try {
      // A provider cannot be told to refresh, but a new one has nothing cached.
      if (fresh || !provider) provider = build(await import('@alicloud/credentials'));
      const { accessKeyId, accessKeySecret, securityToken } = await provider.getCredentials();
      return { accessKeyId, accessKeySecret, stsToken: securityToken };
    } catch (error) {
      const shortage = asShortage(error, `get OSS credentials from ${name}`, true);
      if (shortage) throw shortage;
      throw new PenstockError(
        'store.no-credentials',
        `got no OSS credentials from ${name} (${safeReason(error)}); ${HOW_TO_GIVE_KEYS}`,
        { retryable: true },
      );
    }
  }
  return { name, renewable: true, fetch };
}

/** The library's messages quote replies and URLs, which can hold keys. */
function safeReason(error: unknown): string {
  const { code, name } = error as NodeJS.ErrnoException;
  const message = messageOf(error);
  if (code === 'ENOENT') return 'the token file is missing';
  if (name.includes('Timeout')) return 'no reply';
  const status = /(?:httpStatus:|failed with|credentials\/) (\d{3})\b/.exec(message)?.[1];
  const stsCode = /"Code":\s*"(?!Success)([\w.]{1,80})"/.exec(message)?.[1];
  return code ?? stsCode ?? (status ? `HTTP ${status}` : 'the reply has no keys');
}
