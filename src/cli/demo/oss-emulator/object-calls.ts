import { stream, type Body } from './bodies.js';
import { totalsOf, type Attributes, type EmulatedBucket, type EmulatedObject } from './bucket.js';
import {
  Refusal,
  invalidArgument,
  numberInQuery,
  type OssReply,
  type OssRequest,
} from './protocol.js';

const CLASS = 'x-oss-storage-class';
export const ENCRYPTION = 'x-oss-server-side-encryption';
const KEY_ID = `${ENCRYPTION}-key-id`;
const CONDITIONS = ['if-match', 'if-none-match', 'if-modified-since', 'if-unmodified-since'];

export function putObject(bucket: EmulatedBucket, request: OssRequest, body: Body): OssReply {
  const condition = CONDITIONS.find((name) => name in request.headers);
  if (condition) {
    throw new Refusal(400, 'NotImplemented', 'A header is not supported.', { Header: condition });
  }
  checkOverwrite(bucket, request);
  const { key } = request;
  const attributes = attributesOf(request);
  bucket.put({ key, type: 'Normal', bodies: [body], etag: body.etag, attributes });
  return { status: 200, headers: identityHeaders(bucket, key) };
}

export function appendObject(bucket: EmulatedBucket, request: OssRequest, body: Body): OssReply {
  const { key } = request;
  const position = numberInQuery(request, 'position', { min: 0, max: Number.MAX_SAFE_INTEGER });
  if (request.headers[KEY_ID]) throw invalidArgument(KEY_ID);
  checkRetention(bucket, key);
  const object = bucket.objects.get(key);
  // A delete marker, like any object that no append made, cannot be appended to.
  if (bucket.versions.has(key) && object?.type !== 'Appendable') {
    throw new Refusal(409, 'ObjectNotAppendable', 'The object is not appendable.');
  }
  if (position !== (object?.size ?? 0)) {
    const next = { 'x-oss-next-append-position': object?.size ?? 0 };
    throw new Refusal(409, 'PositionNotEqualToLength', 'The position is not the length.', {}, next);
  }

  if (!object) {
    const attributes = attributesOf(request);
    bucket.put({ key, type: 'Appendable', bodies: [body], etag: body.etag, attributes });
  } else if (body.size > 0) {
    object.bodies.push(body);
    Object.assign(object, totalsOf(object.bodies), { etag: body.etag, modifiedAt: Date.now() });
  }
  const next = { 'x-oss-next-append-position': position + body.size };
  return { status: 200, headers: { ...identityHeaders(bucket, key), ...next } };
}

export function headObject(bucket: EmulatedBucket, { key }: OssRequest): OssReply {
  const object = findObject(bucket, key);
  const headers = {
    ...object.attributes,
    ...identityHeaders(bucket, key),
    'content-length': object.size,
    'last-modified': new Date(object.modifiedAt).toUTCString(),
    'x-oss-object-type': object.type,
  };
  return { status: 200, headers };
}

export function getObject(bucket: EmulatedBucket, request: OssRequest): OssReply {
  const { bodies, size, attributes } = findObject(bucket, request.key);
  if (attributes[CLASS]?.endsWith('Archive')) {
    throw new Refusal(403, 'InvalidObjectState', 'The object must be restored first.');
  }
  const { headers = {} } = headObject(bucket, request);
  const range = rangeOf(request, size);
  if (!range) return { status: 200, headers, body: stream(bodies, 0, size) };
  const [first, last] = range;
  headers['content-length'] = last - first + 1;
  headers['content-range'] = `bytes ${first}-${last}/${size}`;
  return { status: 206, headers, body: stream(bodies, first, last + 1) };
}

export function deleteObject(bucket: EmulatedBucket, { key, query }: OssRequest): OssReply {
  checkRetention(bucket, key);
  return { status: 204, headers: bucket.delete(key, query.get('versionId')) };
}

export function checkOverwrite(bucket: EmulatedBucket, request: OssRequest): void {
  const name = 'x-oss-forbid-overwrite';
  const forbid = request.headers[name]?.toLowerCase() ?? 'false';
  if (forbid !== 'true' && forbid !== 'false') throw invalidArgument(name);
  checkRetention(bucket, request.key);
  if (forbid === 'true' && bucket.versioning === 'off' && bucket.objects.get(request.key)) {
    throw new Refusal(409, 'FileAlreadyExists', 'The object exists and cannot be overwritten.');
  }
}

function checkRetention(bucket: EmulatedBucket, key: string): void {
  if (bucket.worm && bucket.objects.get(key)) {
    throw new Refusal(409, 'FileImmutable', 'A retention policy protects the object.');
  }
}

export function attributesOf(request: OssRequest): Attributes {
  const attributes: Attributes = {
    'content-type': 'application/octet-stream',
    [CLASS]: 'Standard',
  };
  for (const name of Object.keys(request.headers)) {
    const isKept =
      name in attributes || name.startsWith(ENCRYPTION) || name.startsWith('x-oss-meta-');
    if (isKept) attributes[name] = request.headers[name]!;
  }
  if (!/^(Standard|IA|(Cold|DeepCold)?Archive)$/.test(attributes[CLASS]!))
    throw invalidArgument(CLASS);
  if (!/^(AES256|KMS|SM4|)$/.test(attributes[ENCRYPTION] ?? '')) throw invalidArgument(ENCRYPTION);
  return attributes;
}

/** The headers that tell a key's current object from any other. */
export function identityHeaders(bucket: EmulatedBucket, key: string): Record<string, string> {
  return { ...checksumHeaders(findObject(bucket, key)), ...bucket.versionHeader(key) };
}

export function checksumHeaders({ etag, crc64 }: Omit<Body, 'source'>): Record<string, string> {
  return { etag: `"${etag}"`, 'x-oss-hash-crc64ecma': `${crc64}` };
}

export function findObject(bucket: EmulatedBucket, key: string): EmulatedObject {
  const object = bucket.objects.get(key);
  if (!object) throw new Refusal(404, 'NoSuchKey', 'The specified key does not exist.');
  return object;
}

/** OSS answers a range that it cannot serve with the whole object, unless asked to be standard. */
function rangeOf(request: OssRequest, size: number): [first: number, last: number] | undefined {
  const [, from, to] = /^bytes=(\d+)?-(\d+)?$/.exec(request.headers.range ?? '') ?? [];
  if (from === undefined && to === undefined) return undefined;
  let first = from === undefined ? size - Number(to) : Number(from);
  let last = from === undefined || to === undefined ? size - 1 : Number(to);
  if (request.headers['x-oss-range-behavior'] === 'standard') {
    if (first >= size) throw new Refusal(416, 'InvalidRange', 'The range is past the end.');
    [first, last] = [Math.max(first, 0), Math.min(last, size - 1)];
  }
  return first >= 0 && first <= last && last < size ? [first, last] : undefined;
}
