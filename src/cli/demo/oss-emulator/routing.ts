import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { unlessThrown } from '../../../base/errors.js';
import type { Body } from './bodies.js';
import type { EmulatedBucket } from './bucket.js';
import { listObjectsV2, listParts, listUploads } from './listing-calls.js';
import { abortUpload, completeUpload, initiateUpload, uploadPart } from './multipart-calls.js';
import { appendObject, deleteObject, getObject, headObject, putObject } from './object-calls.js';
import { type OssReply, type OssRequest, Refusal } from './protocol.js';

/** The method, `/` or `/key`, and a query name that must be there. The first match wins. */
const ROUTES = [
  ['GET', '/', 'list-type', 'ListObjectsV2', listObjectsV2],
  ['GET', '/', 'uploads', 'ListMultipartUploads', listUploads],
  ['POST', '/key', 'uploads', 'InitiateMultipartUpload', initiateUpload],
  ['PUT', '/key', 'uploadId', 'UploadPart', uploadPart],
  ['POST', '/key', 'uploadId', 'CompleteMultipartUpload', completeUpload],
  ['DELETE', '/key', 'uploadId', 'AbortMultipartUpload', abortUpload],
  ['GET', '/key', 'uploadId', 'ListParts', listParts],
  ['POST', '/key', 'append', 'AppendObject', appendObject],
  ['DELETE', '/key', 'versionId', 'DeleteObject', deleteObject],
  ['PUT', '/key', '', 'PutObject', putObject],
  ['GET', '/key', '', 'GetObject', getObject],
  ['HEAD', '/key', '', 'HeadObject', headObject],
  ['DELETE', '/key', '', 'DeleteObject', deleteObject],
] as const;

export interface RoutedRequest extends OssRequest {
  operation: (typeof ROUTES)[number][3] | 'Unsupported';
  call?: (bucket: EmulatedBucket, request: OssRequest, body: Body) => OssReply;
}

const BUCKET_HOST = /^([^.]+)\.oss-([^.]+?)(?:-internal)?\.aliyuncs\.com$/;

/**
 * The bucket is the first label of an OSS host name, or the first segment of the path when the host
 * is an IP address or PrivateLink's. Any other host is a custom domain of `ownBucket`.
 */
export function parseRequest(message: IncomingMessage, ownBucket: string): RoutedRequest {
  const { method = '', url = '' } = message;
  // Node makes a list only of `set-cookie`, which no request has.
  const headers = message.headers as OssRequest['headers'];
  const [, path = '', search = ''] = /^\/([^?]*)\??(.*)$/s.exec(url) ?? [];
  const hostname = (headers.host ?? '').replace(/:\d+$/, '');
  const [, hostBucket = ownBucket, hostRegion] = BUCKET_HOST.exec(hostname) ?? [];
  const segments = unlessThrown(() => decodeURIComponent(path).split('/'));
  if (!segments) throw new Refusal(400, 'InvalidURI', 'The path is not percent-encoded UTF-8.');
  const isPathStyle = isIP(hostname) || hostname.endsWith('.privatelink.aliyuncs.com');
  const bucket = isPathStyle ? (segments.shift() ?? '') : hostBucket;
  const key = segments.join('/');
  if (Buffer.byteLength(key) > 1023 || /^[/\\]/.test(key)) {
    throw new Refusal(400, 'InvalidObjectName', 'The object name is not valid.');
  }

  const query = new Map(new URLSearchParams(search));
  const route = ROUTES.find(
    ([verb, target, name]) =>
      verb === method &&
      target === (key ? '/key' : '/') &&
      (name ? query.has(name) : query.size === 0),
  );
  const request = { method, bucket, key, query, headers, hostRegion };
  if (!route || headers['x-oss-copy-source']) return { ...request, operation: 'Unsupported' };
  return { ...request, operation: route[3], call: route[4] };
}
