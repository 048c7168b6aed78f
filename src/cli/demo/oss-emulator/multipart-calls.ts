import { randomBytes } from 'node:crypto';
import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';
import { md5 } from '../../../base/bytes/checksums.js';
import { unlessThrown } from '../../../base/errors.js';
import { KiB } from '../../../base/units.js';
import { concat, type Body } from './bodies.js';
import { uploadKey, type EmulatedBucket, type EmulatedUpload } from './bucket.js';
import {
  ENCRYPTION,
  attributesOf,
  checkOverwrite,
  checksumHeaders,
  identityHeaders,
} from './object-calls.js';
import {
  Refusal,
  invalidArgument,
  numberInQuery,
  xmlReply,
  type OssReply,
  type OssRequest,
} from './protocol.js';

const MIN_PART_BYTES = 100 * KiB;
export const MAX_PART_NUMBER = 10_000;

const parser = new XMLParser({ parseTagValue: false, isArray: (name) => name === 'Part' });
const completion = z.object({
  CompleteMultipartUpload: z.object({
    Part: z.array(z.object({ PartNumber: z.coerce.number().int(), ETag: z.string() })),
  }),
});

export function initiateUpload(bucket: EmulatedBucket, request: OssRequest): OssReply {
  checkOverwrite(bucket, request);
  const { key } = request;
  const uploadId = randomBytes(16).toString('hex').toUpperCase();
  bucket.uploads.set(uploadKey(key, uploadId), {
    key,
    uploadId,
    attributes: attributesOf(request),
    initiatedAt: Date.now(),
    parts: new Map(),
  });
  const fields = { Bucket: bucket.name, Key: key, UploadId: uploadId };
  return xmlReply('InitiateMultipartUploadResult', fields);
}

export function uploadPart(bucket: EmulatedBucket, request: OssRequest, body: Body): OssReply {
  const number = numberInQuery(request, 'partNumber', { min: 1, max: MAX_PART_NUMBER });
  if (request.headers[ENCRYPTION]) throw invalidArgument(ENCRYPTION);
  const { parts } = findUpload(bucket, request);
  const replaced = parts.get(number);
  if (replaced) bucket.bodies.discard([replaced]);
  parts.set(number, body);
  return { status: 200, headers: checksumHeaders(body) };
}

export function completeUpload(bucket: EmulatedBucket, request: OssRequest, body: Body): OssReply {
  const upload = findUpload(bucket, request);
  const document = unlessThrown(() => completion.parse(parser.parse(concat([body]))));
  if (!document) throw new Refusal(400, 'MalformedXML', 'The body is not a list of parts.');
  const listed = document.CompleteMultipartUpload.Part;
  const bodies = listed.map(({ PartNumber, ETag }, index) => {
    if (PartNumber <= (listed[index - 1]?.PartNumber ?? 0)) {
      throw new Refusal(400, 'InvalidPartOrder', 'The parts are not in ascending order.');
    }
    const part = upload.parts.get(PartNumber);
    if (part?.etag !== ETag.replaceAll('"', '').toUpperCase()) {
      throw new Refusal(400, 'InvalidPart', `Part ${PartNumber} is missing or has another ETag.`);
    }
    if (part.size < MIN_PART_BYTES && index < listed.length - 1) {
      throw new Refusal(400, 'EntityTooSmall', `Part ${PartNumber} is under the minimum size.`);
    }
    return part;
  });
  // Only this request's header counts, not the one given to Initiate.
  checkOverwrite(bucket, request);

  for (const { PartNumber } of listed) upload.parts.delete(PartNumber);
  bucket.endUpload(upload);
  bucket.bodies.discard([body]);
  const digest = md5(bodies.map((part) => part.etag));
  const etag = `${digest.toString('hex').toUpperCase()}-${bodies.length}`;
  const { key, attributes } = upload;
  bucket.put({ key, type: 'Multipart', bodies, etag, attributes });
  const fields = { Bucket: bucket.name, Key: key, ETag: `"${etag}"` };
  return xmlReply('CompleteMultipartUploadResult', fields, identityHeaders(bucket, key));
}

export function abortUpload(bucket: EmulatedBucket, request: OssRequest): OssReply {
  bucket.endUpload(findUpload(bucket, request));
  return { status: 204 };
}

export function findUpload(bucket: EmulatedBucket, { key, query }: OssRequest): EmulatedUpload {
  const upload = bucket.uploads.get(uploadKey(key, query.get('uploadId') ?? ''));
  if (!upload) throw new Refusal(404, 'NoSuchUpload', 'The upload does not exist, or has ended.');
  return upload;
}
