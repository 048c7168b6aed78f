// The URIs in a table's metadata. Engines take them literally: `%20` is three characters.
import { fileURLToPath } from 'node:url';
import { PenstockError } from '../../../../base/errors.js';
import type { Location } from '../../../../stores/location.js';

const PARTS = /^(\w+):\/\/([^/]*)\/?(.*)$/s;
/** Hadoop's form. With an endpoint of OSS-HDFS, it names no object of the bucket. */
const OSS_WITH_ENDPOINT = /^oss:\/\/([^./]+)(?![^/]*\.oss-dls\.)\.[^/]*/i;

/** The one spelling of a URI. Two that name the same file have the same. */
export function plainUri(uri: string): string {
  return uri
    .replace(/^(file:(\/\/(localhost)?(?=\/))?)?\/+/i, 'file:///')
    .replace(/^s3[an]?:/i, 's3:')
    .replace(OSS_WITH_ENDPOINT, 'oss://$1');
}

/** The URI of a store's URL, which is escaped if it is a directory's. */
export function uriOfStore({ url }: { url: string }): string {
  return plainUri(url.startsWith('file:') ? fileURLToPath(url) : url).replace(/\/$/, '');
}

/** The bucket or the file system that a plain URI lies in, with a slash at its end. */
export function topOf(uri: string): string {
  return uri.replace(PARTS, '$1://$2/');
}

/** @param folder A plain URI that ends with a slash. */
export function locationOf(folder: string): Location {
  const [, scheme, bucket = '', prefix = ''] = PARTS.exec(folder) ?? [];
  if (scheme === 'file' && !bucket) return { scheme, directory: `/${prefix.slice(0, -1)}` };
  const isBucket = scheme === 's3' || (scheme === 'oss' && !bucket.includes('.'));
  if (isBucket && bucket) return { scheme, bucket, prefix };
  const message = `a table has files in ${folder}, and Penstock reaches only plain OSS, S3 and directories`;
  throw new PenstockError('table.unsupported', message);
}
