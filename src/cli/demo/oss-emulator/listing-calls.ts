import { MAX_PAGE } from '../../../stores/http/bucket.js';
import { LAST_CHARACTER } from '../../../stores/keys.js';
import { uploadKey, type EmulatedBucket, type EmulatedObject } from './bucket.js';
import { MAX_PART_NUMBER, findUpload } from './multipart-calls.js';
import {
  Refusal,
  percentEncode,
  numberInQuery,
  xmlReply,
  type OssReply,
  type OssRequest,
} from './protocol.js';

export function listObjectsV2(bucket: EmulatedBucket, request: OssRequest): OssReply {
  const { query } = request;
  const maxKeys = numberInQuery(request, 'max-keys', { min: 1, max: MAX_PAGE, fallback: 100 });
  const [prefix, delimiter] = [query.get('prefix') ?? '', query.get('delimiter') ?? ''];
  const token = query.get('continuation-token');
  const after = token ? Buffer.from(token, 'base64').toString() : query.get('start-after');
  const encode = encoderFor(request);

  const { page, isTruncated } = takePage(entries(bucket, prefix, delimiter, after), maxKeys);
  const nextToken = Buffer.from(page.at(-1)?.resumeAfter ?? '').toString('base64');
  return xmlReply('ListBucketResult', {
    Name: bucket.name,
    Prefix: encode(prefix),
    MaxKeys: maxKeys,
    Delimiter: encode(delimiter),
    EncodingType: query.get('encoding-type'),
    IsTruncated: isTruncated,
    NextContinuationToken: isTruncated ? encode(nextToken) : undefined,
    Contents: page
      .filter(({ folder }) => !folder)
      .map(({ object }) => ({
        Key: encode(object.key),
        LastModified: isoSeconds(object.modifiedAt),
        ETag: `"${object.etag}"`,
        Type: object.type,
        Size: object.size,
        StorageClass: object.attributes['x-oss-storage-class'],
      })),
    CommonPrefixes: page.flatMap(({ folder }) => (folder ? { Prefix: encode(folder) } : [])),
    KeyCount: page.length,
  });
}

export function listUploads(bucket: EmulatedBucket, request: OssRequest): OssReply {
  const { query } = request;
  if (query.get('delimiter')) {
    throw new Refusal(501, 'NotImplemented', 'The emulator does not group uploads.');
  }
  const limit = numberInQuery(request, 'max-uploads', {
    min: 1,
    max: MAX_PAGE,
    fallback: MAX_PAGE,
  });
  const [keyMarker, idMarker] = [query.get('key-marker'), query.get('upload-id-marker')];
  const after = keyMarker ? uploadKey(keyMarker, idMarker || LAST_CHARACTER) : '';
  const encode = encoderFor(request);

  const uploads = bucket.uploads.scan(query.get('prefix'), after);
  const { page, isTruncated } = takePage(uploads, limit);
  return xmlReply('ListMultipartUploadsResult', {
    Bucket: bucket.name,
    EncodingType: query.get('encoding-type'),
    // Filled on the last page too.
    NextKeyMarker: encode(page.at(-1)?.key ?? ''),
    NextUploadIdMarker: page.at(-1)?.uploadId ?? '',
    MaxUploads: limit,
    IsTruncated: isTruncated,
    Upload: page.map(({ key, uploadId, initiatedAt }) => ({
      Key: encode(key),
      UploadId: uploadId,
      Initiated: isoSeconds(initiatedAt),
    })),
  });
}

export function listParts(bucket: EmulatedBucket, request: OssRequest): OssReply {
  const { key, uploadId, initiatedAt, parts } = findUpload(bucket, request);
  const limit = numberInQuery(request, 'max-parts', { min: 1, max: MAX_PAGE, fallback: MAX_PAGE });
  const after = numberInQuery(request, 'part-number-marker', {
    min: 0,
    max: MAX_PART_NUMBER,
    fallback: 0,
  });
  const remaining = [...parts].filter(([number]) => number > after).sort(([a], [b]) => a - b);
  const { page, isTruncated } = takePage(remaining, limit);
  return xmlReply('ListPartsResult', {
    Bucket: bucket.name,
    Key: key,
    UploadId: uploadId,
    NextPartNumberMarker: page.at(-1)?.[0] ?? after,
    MaxParts: limit,
    IsTruncated: isTruncated,
    Part: page.map(([number, { etag, size }]) => ({
      PartNumber: number,
      LastModified: isoSeconds(initiatedAt),
      ETag: `"${etag}"`,
      Size: size,
    })),
  });
}

/** Objects in order, with all those of one folder as a single entry. */
function* entries(
  bucket: EmulatedBucket,
  prefix: string,
  delimiter: string,
  after = '',
): Generator<{ object: EmulatedObject; folder?: string; resumeAfter: string }> {
  for (;;) {
    const [object] = bucket.objects.scan(prefix, after);
    if (!object) return;
    const end = delimiter ? object.key.indexOf(delimiter, prefix.length) : -1;
    const folder = end < 0 ? undefined : object.key.slice(0, end + delimiter.length);
    after = folder ? folder + LAST_CHARACTER : object.key;
    yield { object, folder, resumeAfter: after };
  }
}

function takePage<T>(items: Iterable<T>, limit: number): { page: T[]; isTruncated: boolean } {
  const page: T[] = [];
  for (const item of items) {
    if (page.length >= limit) return { page, isTruncated: true };
    page.push(item);
  }
  return { page, isTruncated: false };
}

function encoderFor({ query }: OssRequest): (text: string) => string {
  return query.get('encoding-type') === 'url' ? percentEncode : (text) => text;
}

/** OSS keeps whole seconds. */
function isoSeconds(time: number): string {
  return new Date(time - (time % 1000)).toISOString();
}
