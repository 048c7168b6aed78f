import type { ListOptions } from '../browsable.js';
import type { StoredObject, Upload } from '../store.js';
import { present, type Bucket } from './bucket.js';
import type { Call } from './connection.js';

const MAX_PAGE = 1000;
/** XML cannot carry every character of a key. */
const URL_ENCODED = { 'encoding-type': 'url' };

export async function* listObjects(
  bucket: Bucket,
  prefix: string,
  { pageSize = MAX_PAGE, after }: ListOptions,
): AsyncGenerator<StoredObject> {
  const action = bucket.action('list', prefix);
  const scope = {
    prefix: bucket.prefix + prefix,
    'start-after': after && bucket.prefix + after,
    'max-keys': `${Math.min(pageSize, MAX_PAGE)}`,
  };
  for (let token = ''; ;) {
    const page = await fetchPage(bucket, {
      action,
      send: (sdk, ctx) =>
        sdk.listV2(present({ ...URL_ENCODED, ...scope, 'continuation-token': token }), { ctx }),
    });
    for (const { name, size, lastModified } of page.objects) {
      yield { key: keyOf(bucket, name), size, modifiedAt: Date.parse(lastModified) };
    }
    // A page can be short, even empty, and still not be the last.
    if (!page.isTruncated) return;
    const next = decodeURIComponent(page.nextContinuationToken ?? '');
    if (!next || next === token)
      throw bucket.connection.badReply(action, 'paging does not advance');
    token = next;
  }
}

export async function* listUploads(bucket: Bucket): AsyncGenerator<Upload> {
  const action = bucket.action('list the uploads of', '');
  for (let key = '', id = ''; ;) {
    const query = { prefix: bucket.prefix, 'key-marker': key, 'upload-id-marker': id };
    const page = await fetchPage(bucket, {
      action,
      send: (sdk, ctx) => sdk.listUploads(present({ ...URL_ENCODED, ...query }), { ctx }),
    });
    for (const { name, uploadId } of page.uploads) yield { key: keyOf(bucket, name), uploadId };
    if (!page.isTruncated) return;
    const nextKey = decodeURIComponent(page.nextKeyMarker ?? '');
    const nextId = page.nextUploadIdMarker ?? '';
    if (!nextKey || (nextKey === key && nextId === id)) {
      throw bucket.connection.badReply(action, 'paging does not advance');
    }
    [key, id] = [nextKey, nextId];
  }
}

async function fetchPage<T>(bucket: Bucket, call: Call<T>): Promise<T> {
  const { result, data } = await bucket.connection.call(call);
  // ali-oss reads any other document as an empty listing, which would pass for a missing log.
  if (data.includes('<IsTruncated>')) return result;
  throw bucket.connection.badReply(call.action, 'the reply is not a listing');
}

function keyOf(bucket: Bucket, encodedName: string): string {
  return decodeURIComponent(encodedName).slice(bucket.prefix.length);
}
