import { hash } from 'node:crypto';
import type { PutObjectCommandInput } from '@aws-sdk/client-s3';
import { messageOf, PenstockError } from '../../base/errors.js';
import { MiB, SECOND } from '../../base/units.js';
import { combineCrc32, crc32, md5 } from '../../base/bytes/checksums.js';
import { notCreateOnly, notFound, partDamaged, uploadGone } from '../errors.js';
import { MAX_PAGE } from '../http/bucket.js';
import { PartBody, timeoutFor } from '../http/part-body.js';
import { unlessRefused } from '../http/failures.js';
import { isDataKey } from '../keys.js';
import type { BucketLocation } from '../location.js';
import { isCreateOnly } from '../probe.js';
import { storageClassOn, type StoreSettings } from '../settings.js';
import type { ListOptions, ObjectInfo, UploadPart, Store, StoredObject, Upload } from '../store.js';
import { S3Caller, configuredEndpoint, type S3Options } from './client.js';

const PROBE_TIMEOUT_MS = 8 * SECOND;
const ENCRYPTIONS = { AES256: 'AES256', KMS: 'aws:kms', SM4: undefined } as const;
const CREATE_ONLY = { IfNoneMatch: '*' };
const URL_ENCODED = { EncodingType: 'url' } as const;

export async function openS3Store(
  location: BucketLocation,
  settings: StoreSettings,
  options: S3Options = {},
): Promise<Store> {
  const endpoint = settings.endpoint ?? (await configuredEndpoint());
  return new S3Store(location, { ...settings, endpoint }, options);
}

class S3Store extends S3Caller implements Store {
  readonly minPartBytes = 5 * MiB;
  readonly partBytes = 5 * MiB;

  async prepare(): Promise<void> {
    const timeoutMs = Math.min(PROBE_TIMEOUT_MS, this.timeoutMs);
    const isSafe = await isCreateOnly({
      create: (key, bytes) => this.create(key, bytes, timeoutMs),
      delete: (key) => this.delete(key),
    });
    if (!isSafe) throw notCreateOnly(this.url);
  }

  async create(key: string, bytes: Buffer, timeoutMs?: number): Promise<'created' | 'exists'> {
    const writing = this.put(key, bytes, CREATE_ONLY, timeoutMs);
    return (await unlessRefused(writing, 'PreconditionFailed')) ? 'created' : 'exists';
  }

  async overwrite(key: string, bytes: Buffer): Promise<void> {
    await this.put(key, bytes);
  }

  async *read(key: string): AsyncGenerator<Buffer> {
    const [action, object] = this.about('read', key);
    const reading = this.call(action, 'getObject', object, { streamed: true });
    const reply = await unlessRefused(reading, 'NoSuchKey');
    if (!reply) throw notFound(this.url, key);
    try {
      yield* reply.Body as AsyncIterable<Buffer>;
    } catch (error) {
      if (error instanceof PenstockError) throw error;
      // The SDK checks an object that has a checksum of its whole, as log entries do.
      const message = `cannot ${action}: ${messageOf(error)}`;
      throw new PenstockError('store.checksum', message, { retryable: true });
    }
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    const [action, object] = this.about('read', key);
    const reply = await unlessRefused(this.call(action, 'headObject', object), 'NotFound');
    if (!reply) return undefined;
    return {
      size: Number(reply.ContentLength),
      isMarked: reply.Metadata?.penstock === markOf(key),
    };
  }

  list(
    prefix: string,
    { pageSize = MAX_PAGE, after }: ListOptions = {},
  ): AsyncIterable<StoredObject> {
    const root = this.prefix;
    const action = this.action('list', prefix);
    return this.paged(action, async ([token]) => {
      const page = await this.call(action, 'listObjectsV2', {
        Bucket: this.bucket,
        Prefix: root + prefix,
        StartAfter: after ? root + after : undefined,
        MaxKeys: Math.min(pageSize, MAX_PAGE),
        ContinuationToken: token,
        ...URL_ENCODED,
      });
      const items = (page.Contents ?? []).map(({ Key, Size: size = 0, LastModified }) => {
        const key = decoded(page, Key).slice(root.length);
        return { key, size, modifiedAt: Number(LastModified) };
      });
      return { items, isTruncated: page.IsTruncated, next: [page.NextContinuationToken] };
    });
  }

  async delete(key: string): Promise<void> {
    const [action, object] = this.about('delete', key);
    await this.call(action, 'deleteObject', object);
  }

  async beginUpload(key: string): Promise<string> {
    const [action, object] = this.about('upload', key);
    const { UploadId } = await this.call(action, 'createMultipartUpload', {
      ...object,
      ...this.keeping(key),
      StorageClass: isDataKey(key) ? storageClassOn('s3', this.settings) : undefined,
      ChecksumAlgorithm: 'CRC32',
    });
    if (UploadId) return UploadId;
    throw this.lacks('an upload ID', 'upload', key);
  }

  /** Complete wants each part's checksum again, so it follows the ETag, after a space. */
  async uploadPart(upload: Upload, part: UploadPart): Promise<string> {
    const [action, object] = this.about('upload', upload.key);
    const { buffers } = part;
    const checksum = crc32Of(buffers);
    const input = {
      UploadId: upload.uploadId,
      ...object,
      PartNumber: part.number,
      Body: new PartBody(buffers),
      ContentLength: part.size,
      ChecksumCRC32: checksum,
    };
    const sending = this.sendPart(action, input, timeoutFor(part, this.timeoutMs));
    const reply = await unlessRefused(sending, 'NoSuchUpload');
    if (!reply) throw uploadGone(this.url, upload);
    if (reply.ChecksumCRC32 === checksum) return `${reply.ETag} ${checksum}`;
    // A server that does not know the checksum header still answers with the part's MD5, OSS in capitals.
    if (reply.ETag?.toLowerCase() === `"${md5(buffers).toString('hex')}"`) return reply.ETag;
    throw partDamaged(this.url, upload, part);
  }

  async completeUpload(upload: Upload, etags: readonly string[]): Promise<'completed' | 'gone'> {
    const [action, object] = this.about('publish', upload.key);
    const Parts = etags.map((text, index) => {
      const [ETag, ChecksumCRC32] = text.split(' ');
      return { PartNumber: index + 1, ETag, ChecksumCRC32 };
    });
    const completing = this.call(action, 'completeMultipartUpload', {
      ...object,
      ...(!this.isTableBucket && CREATE_ONLY),
      UploadId: upload.uploadId,
      MultipartUpload: { Parts },
    });
    // After a conflict S3 wants a new upload, so asking again for this one could go on for ever.
    const endings = ['NoSuchUpload', 'PreconditionFailed', 'ConditionalRequestConflict'];
    const reply = await unlessRefused(completing, ...endings);
    if (!reply) return 'gone';
    if (reply.ETag) return 'completed';
    throw this.lacks('an ETag', 'publish', upload.key);
  }

  async abortUpload({ key, uploadId }: Upload): Promise<void> {
    const [action, object] = this.about('abort the upload of', key);
    const aborting = this.call(action, 'abortMultipartUpload', { ...object, UploadId: uploadId });
    await unlessRefused(aborting, 'NoSuchUpload');
  }

  listUploads(): AsyncIterable<Upload> {
    const root = this.prefix;
    const action = `list the uploads of ${this.url}`;
    let Prefix = root;
    return this.paged(action, async ([KeyMarker, UploadIdMarker]) => {
      const scope = { Bucket: this.bucket, KeyMarker, UploadIdMarker, ...URL_ENCODED };
      let page = await this.call(action, 'listMultipartUploads', { ...scope, Prefix });
      // MinIO takes a prefix for a whole key. With none, it lists all that it has begun since it started.
      if (page.server === 'MinIO' && Prefix !== '') {
        Prefix = '';
        page = await this.call(action, 'listMultipartUploads', { ...scope, Prefix });
      }
      const items = (page.Uploads ?? []).flatMap(({ Key, UploadId: uploadId = '' }) => {
        const name = decoded(page, Key);
        return name.startsWith(root) ? { key: name.slice(root.length), uploadId } : [];
      });
      const next = [decoded(page, page.NextKeyMarker), page.NextUploadIdMarker];
      return { items, isTruncated: page.IsTruncated, next };
    });
  }

  private put(key: string, bytes: Buffer, condition = {}, timeoutMs?: number): Promise<object> {
    const [action, object] = this.about('write', key);
    const input: PutObjectCommandInput = {
      ...object,
      ...this.keeping(key),
      ...condition,
      Body: bytes,
      ContentMD5: md5([bytes]).toString('base64'),
      ChecksumCRC32: crc32Of([bytes]),
    };
    return this.call(action, 'putObject', input, { timeoutMs });
  }

  /** The parameters that say how a new object is kept. */
  private keeping(key: string): Partial<Omit<PutObjectCommandInput, 'Bucket' | 'Key'>> {
    const { encryption, encryptionKeyId } = this.settings;
    return {
      Metadata: { penstock: markOf(key) },
      ServerSideEncryption: encryption && ENCRYPTIONS[encryption],
      SSEKMSKeyId: encryptionKeyId,
    };
  }
}

/** XML cannot carry every character of a key. S3 encodes as forms do, with `+` for a space. */
function decoded({ EncodingType }: { EncodingType?: string }, name = ''): string {
  return EncodingType === 'url' ? decodeURIComponent(name.replaceAll('+', ' ')) : name;
}

/** A file's name is random and never reused, so its digest serves as the file's nonce. */
function markOf(key: string): string {
  return hash('sha256', key).slice(0, 24);
}

function crc32Of(buffers: readonly Uint8Array[]): string {
  const crc = buffers.reduce((sum, bytes) => combineCrc32(sum, crc32(bytes), bytes.length), 0);
  const bigEndian = Buffer.alloc(4);
  bigEndian.writeUInt32BE(crc >>> 0);
  return bigEndian.toString('base64');
}
