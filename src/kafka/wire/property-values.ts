import { existsSync, readFileSync, statSync } from 'node:fs';
import { PenstockError } from '../../base/errors.js';

/** librdkafka's properties, by name. */
export type Properties = Readonly<Record<string, string>>;

/** librdkafka trusts the system's authorities by default, which may be fewer than Node's own. */
const SYSTEM_CA_FILES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];

export class Unsupported extends PenstockError {
  constructor(readonly what: string) {
    super('kafka.unsupported', `The express lane does not support ${what}`);
  }
}

/** The first of `choices` is the default. */
export function choose<T extends string>(
  properties: Properties,
  name: string,
  choices: readonly T[],
): T {
  const given = properties[name]?.toLowerCase();
  const choice = choices.find((text) => given === undefined || given === text.toLowerCase());
  if (!choice) throw new Unsupported(`this value of ${name}`);
  return choice;
}

export function whole(properties: Properties, name: string, fallback: number, least = 1): number {
  const value = Number(properties[name] ?? fallback);
  if (!Number.isInteger(value) || value < least) throw new Unsupported(`this value of ${name}`);
  return value;
}

/** Text that is given as `<prefix>.pem`, or in a file that is read anew at each use. */
export function pemSource(
  properties: Properties,
  prefix: string,
  fileName = `${prefix}.location`,
): (() => Buffer) | undefined {
  const text = properties[`${prefix}.pem`];
  if (properties[fileName] === undefined) {
    return text === undefined ? undefined : () => Buffer.from(text);
  }
  if (text !== undefined) throw new Unsupported(`${fileName} together with ${prefix}.pem`);
  if (prefix.endsWith('.ca') && properties[fileName] === 'probe') return undefined;
  return fileSource(properties, fileName);
}

export function fileSource(properties: Properties, name: string): (() => Buffer) | undefined {
  const path = properties[name];
  if (path === undefined) return undefined;
  if (!existsSync(path) || !statSync(path).isFile()) {
    throw new Unsupported(`${name} unless it is a file`);
  }
  return () => readFileSync(path);
}

/** For want of `<prefix>.location`. */
export function systemAuthorities(prefix: string): () => Buffer {
  const { SSL_CERT_FILE: file, SSL_CERT_DIR: folder } = process.env;
  const path =
    file ?? (folder ? undefined : SYSTEM_CA_FILES.find((candidate) => existsSync(candidate)));
  if (!path) throw new Unsupported(`TLS on this system without ${prefix}.location`);
  return () => readFileSync(path);
}
