import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, PenstockError, unlessThrown } from '../base/errors.js';

export interface BucketLocation {
  scheme: 'oss' | 's3';
  bucket: string;
  /** Empty, or ends with a slash. */
  prefix: string;
  /** On OSS, from the form that Hadoop uses, `oss://bucket.endpoint/prefix`. */
  endpoint?: string;
}

export interface FileLocation {
  scheme: 'file';
  directory: string;
}

export type Location = BucketLocation | FileLocation;

const BUCKET_NAME = /^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$/;
const S3_BUCKET_NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;
const OSS_HDFS_HOST = /(^|\.)oss-dls\./;

// No message here repeats the text that it refuses, which may hold a secret.
function refuse(message: string): never {
  throw new PenstockError('config.store-url', message);
}

export function parseLocation(url: string): Location {
  const [, scheme = '', rest = ''] = /^([a-z][a-z0-9+.-]*):(.*)$/is.exec(url.trim()) ?? [];
  if (/\p{Cc}/u.test(rest)) refuse('the URL contains a control character');
  if (scheme.toLowerCase() === 'oss' && rest.startsWith('//')) return parseOss(rest.slice(2));
  // Hadoop and Flink call it s3a.
  if (/^s3a?$/i.test(scheme) && rest.startsWith('//')) return parseS3(rest.slice(2));
  if (scheme.toLowerCase() === 'file' && rest !== '') return parseFile(rest);
  return refuse(
    'not a supported URL: use oss://bucket/prefix, s3://bucket/prefix or file:///directory',
  );
}

/** The one spelling of a location. It parses back to the same location. */
export function formatLocation(location: Location): string {
  if (location.scheme === 'file') return pathToFileURL(location.directory).href;
  const { scheme, bucket, prefix } = location;
  const endpoint = location.endpoint ? `.${location.endpoint}` : '';
  return `${scheme}://${bucket}${endpoint}/${prefix}`.slice(0, -1);
}

/** Whether a reader of `outerUrl` sees files under `url`. A name that starts with `_` hides them. */
export function isVisibleWithin(url: string, outerUrl: string): boolean {
  const [inner, outer] = [folderOf(url), folderOf(outerUrl)];
  return inner.startsWith(outer) && !/(^|\/)_/.test(inner.slice(outer.length));
}

function folderOf(url: string): string {
  const location = parseLocation(url);
  return location.scheme === 'file'
    ? `${location.directory}/`
    : `${location.scheme}:${location.bucket}/${location.prefix}`;
}

/** Returns the origin of a host name or URL, with HTTPS unless the text says `http://`. */
export function parseEndpoint(text: string): string {
  const trimmed = text.trim();
  const url = trimmed.includes('://') ? trimmed : `https://${trimmed}`;
  if (url.includes('@')) refuseCredentials();
  if (!/^https?:\/\/[a-z0-9][a-z0-9.-]*(:\d+)?\/?$/i.test(url) || !URL.canParse(url)) {
    refuse(
      'expected an endpoint with no path, such as oss-cn-hangzhou.aliyuncs.com or http://127.0.0.1:9000',
    );
  }
  // A host's final dot is in no certificate.
  const { hostname, origin } = new URL(url.replace(/\.(?=(:\d+)?\/?$)/, ''));
  if (OSS_HDFS_HOST.test(hostname)) {
    refuse(
      'OSS-HDFS (oss-dls) endpoints are not supported: use a plain OSS endpoint, such as oss-cn-hangzhou.aliyuncs.com',
    );
  }
  return origin;
}

/** For one that is not in the sink's own settings. `source` says where it is from, in words. */
export function parseEndpointFrom(source: string, text: string): string {
  try {
    return parseEndpoint(text);
  } catch (error) {
    throw new PenstockError('config.store', `${source}: ${messageOf(error)}`);
  }
}

/** Keys are taken literally, as ossutil and Hadoop take them: `%2F` is three characters. */
function splitAddress(address: string): { host: string; prefix: string } {
  // A secret may contain slashes, so the `@` can come after the first one.
  if (/^[^/]*(@|:.*@)/.test(address)) refuseCredentials();
  const [host = '', ...path] = address.split('/');
  const folders = plainSegments(path).map((segment) => `${segment}/`);
  return { host, prefix: folders.join('') };
}

function parseS3(address: string): BucketLocation {
  const { host: bucket, prefix } = splitAddress(address);
  if (bucket.endsWith('--x-s3')) {
    refuse(
      'a directory bucket (S3 Express) does not list keys in order, which the log needs: use a general purpose bucket',
    );
  }
  if (S3_BUCKET_NAME.test(bucket)) return { scheme: 's3', bucket, prefix };
  refuse(
    'expected a bucket name after s3://, of 3 to 63 lower-case letters, digits, dots or hyphens; a server goes in `endpoint`',
  );
}

function parseOss(address: string): BucketLocation {
  const { host, prefix } = splitAddress(address);
  const [bucket = '', ...endpointLabels] = host.split('.');
  if (!BUCKET_NAME.test(bucket)) {
    refuse('expected a bucket name after oss://, of 3 to 63 lower-case letters, digits or hyphens');
  }
  if (`/${prefix}`.includes('/.dlsdata/'))
    refuse('.dlsdata belongs to OSS-HDFS: choose another prefix');
  if (prefix.startsWith('\\')) refuse('an OSS key cannot start with a backslash');
  if (endpointLabels.length === 0) return { scheme: 'oss', bucket, prefix };

  const endpoint = new URL(parseEndpoint(endpointLabels.join('.'))).host;
  if (!/^oss[-.]|\.aliyuncs\.com(:|$)/.test(endpoint)) {
    refuse(
      'a bucket name has no dots: write oss://bucket/prefix or oss://bucket.oss-cn-hangzhou.aliyuncs.com/prefix',
    );
  }
  return { scheme: 'oss', bucket, prefix, endpoint };
}

/** `file://./out` and `file:out` start at the working directory. */
function parseFile(address: string): FileLocation {
  const [, host, path = address] = /^\/\/([^/]*)(.*)$/s.exec(address) ?? [];
  if (host?.includes('@')) refuseCredentials();
  if ((host && host !== '.' && host !== 'localhost') || address === '//') {
    refuse('write file:///directory, with three slashes, or file://./directory for a relative one');
  }
  const isAbsolute = host !== '.' && path.startsWith('/');
  const names = path.replace(/^\.(\/|$)/, '').split('/');
  const segments = plainSegments(names.map(decodeFileName));
  return { scheme: 'file', directory: resolve(isAbsolute ? '/' : '.', ...segments) };
}

function decodeFileName(name: string): string {
  const hint = 'in a file URL, write a percent sign as %25';
  if (/%(2f|00)/i.test(name)) refuse(hint);
  return unlessThrown(() => decodeURIComponent(name)) ?? refuse(hint);
}

function plainSegments(path: string[]): string[] {
  if (path.includes('.') || path.includes('..')) refuse('the URL has a "." or ".." segment');
  return path.filter((segment) => segment !== '');
}

function refuseCredentials(): never {
  refuse(
    'credentials do not belong in a URL: set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET, or for S3 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY',
  );
}
