import { PenstockError, shortageNow, shortageOf } from '../base/errors.js';
import type { UploadPart, Upload } from './store.js';

export function notFound(url: string, key: string): PenstockError {
  return new PenstockError('store.not-found', `${url}/${key} does not exist`);
}

export function uploadGone(url: string, { key }: Upload): PenstockError {
  return new PenstockError('store.upload-gone', `the upload of ${url}/${key} has ended`);
}

export function partDamaged(url: string, { key }: Upload, { number }: UploadPart): PenstockError {
  return new PenstockError(
    'store.checksum',
    `part ${number} of ${url}/${key} reached the store with a different checksum`,
    { retryable: true },
  );
}

/**
 * The error to report if this machine ran out of something. `mayHideIt`: the failure comes from a
 * library that takes a file it cannot open for one that is absent.
 */
export function asShortage(
  cause: unknown,
  action: string,
  mayHideIt = false,
): PenstockError | undefined {
  const shortage = shortageOf(cause) ?? (mayHideIt ? shortageNow() : undefined);
  if (!shortage) return undefined;
  return new PenstockError('store.io', `cannot ${action}: ${shortage}`, { retryable: true });
}

export function otherBucket(endpoint: string, named: string, bucket: string): PenstockError {
  return new PenstockError(
    'config.store',
    `the endpoint ${endpoint} names the bucket ${named}, and the URL names ${bucket}; correct one of them`,
  );
}

export function notCreateOnly(url: string): PenstockError {
  return new PenstockError(
    'store.not-create-only',
    `${url} let a key be created twice, so it cannot keep records exactly once; use a server that honours create-only writes even when they race, such as OSS, S3 or MinIO, or a local directory`,
  );
}
