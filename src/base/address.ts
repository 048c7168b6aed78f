import { PenstockError } from './errors.js';

export interface Address {
  host: string;
  port: number;
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export const DEFAULT_ADDRESS = '127.0.0.1:9464';

/** Reads the value of `--http`. */
export function parseAddress(text = DEFAULT_ADDRESS): Address {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (host !== undefined && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new PenstockError('usage.flags', '--http: expected host:port, such as 127.0.0.1:9464');
}

/** A list with commas, or else the default. */
export function parseAddresses(text = DEFAULT_ADDRESS): Address[] {
  return text.split(',').map((one) => parseAddress(one.trim()));
}
