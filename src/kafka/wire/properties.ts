import type tls from 'node:tls';
import { MiB } from '../../base/units.js';
import { MAX_UNPACKED_BYTES } from '../../base/bytes/kernels.js';
import type { Login } from '../sasl/login.js';
import { loginOf, SASL_PROPERTIES } from '../sasl/mechanisms.js';
import {
  choose,
  pemSource,
  type Properties,
  systemAuthorities,
  Unsupported,
  whole,
} from './property-values.js';

export type { Properties };

const PROTOCOLS = ['plaintext', 'ssl', 'sasl_plaintext', 'sasl_ssl'];
const ISOLATION_LEVELS = ['read_committed', 'read_uncommitted'];
const FAMILIES = { any: 0, v4: 4, v6: 6 } as const;
const MAX_RESPONSE_BYTES = MAX_UNPACKED_BYTES + 8 * MiB;

export interface ConnectionOptions {
  clientId: string;
  family: 0 | 4 | 6;
  timeoutMs: number;
  maxResponseBytes: number;
  readCommitted: boolean;
  /** Reads the files anew, so that each connection has the current certificates. */
  tls?: () => tls.ConnectionOptions;
  sasl?: Login;
  /** The leader may send a fetch on to a replica there. */
  rack?: string;
}

/** What bears on security, or on what records hold. */
const SENSITIVE = /^(ssl[._]|(sasl|https|security|plugin)\.|enable\.(ssl|sasl)\.)/;

const HONOURED = new Set([
  'security.protocol',
  'enable.ssl.certificate.verification',
  'ssl.endpoint.identification.algorithm',
  'ssl.ca.location',
  'ssl.ca.pem',
  'ssl.certificate.location',
  'ssl.certificate.pem',
  'ssl.key.location',
  'ssl.key.pem',
  'ssl.key.password',
  ...SASL_PROPERTIES,
]);

/** Why only librdkafka can connect under these properties, if so. Names no secret. */
export function whyUnsupported(
  properties: Properties,
  who = 'The express lane',
): string | undefined {
  try {
    connectionOptions(properties);
    return undefined;
  } catch (error) {
    if (error instanceof Unsupported) return `${who} does not support ${error.what}`;
    throw error;
  }
}

/** Throws `kafka.unsupported` rather than differ from librdkafka. The defaults are librdkafka's. */
export function connectionOptions(properties: Properties): ConnectionOptions {
  const unknown = Object.keys(properties).find(
    (name) => SENSITIVE.test(name) && !HONOURED.has(name),
  );
  if (unknown) throw new Unsupported(unknown);

  const security = choose(properties, 'security.protocol', PROTOCOLS);
  return {
    clientId: properties['client.id'] ?? 'rdkafka',
    family: FAMILIES[choose(properties, 'broker.address.family', ['any', 'v4', 'v6'])],
    timeoutMs: whole(properties, 'socket.timeout.ms', 60_000),
    maxResponseBytes: whole(properties, 'receive.message.max.bytes', MAX_RESPONSE_BYTES),
    readCommitted: choose(properties, 'isolation.level', ISOLATION_LEVELS) === 'read_committed',
    tls: security.endsWith('ssl') ? tlsOptions(properties) : undefined,
    sasl: loginOf(properties),
    rack: properties['client.rack'] || undefined,
  };
}

function tlsOptions(properties: Properties): () => tls.ConnectionOptions {
  const verifies =
    choose(properties, 'enable.ssl.certificate.verification', ['true', 'false']) === 'true';
  const nameCheck = choose(properties, 'ssl.endpoint.identification.algorithm', ['https', 'none']);
  const ca =
    pemSource(properties, 'ssl.ca') ?? (verifies ? systemAuthorities('ssl.ca') : undefined);
  const cert = pemSource(properties, 'ssl.certificate');
  const key = pemSource(properties, 'ssl.key');
  return () => ({
    ca: ca?.(),
    cert: cert?.(),
    key: key?.(),
    passphrase: properties['ssl.key.password'],
    rejectUnauthorized: verifies,
    ...(nameCheck === 'none' && { checkServerIdentity: () => undefined }),
  });
}
