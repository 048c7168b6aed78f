import { Readable } from 'node:stream';
import { PenstockError } from '../../base/errors.js';
import { KiB, MiB } from '../../base/units.js';
import { copyShared } from '../../bytes/byte-writer.js';
import { crc64 } from '../../bytes/checksums.js';
import type { BrowsableStore, ListOptions } from '../browsable.js';
import { notFound, partDamaged, uploadGone } from '../errors.js';
import type { ObjectInfo, Part, StoredObject, Upload } from '../store.js';
import { FORBID_OVERWRITE, unlessRefused, type Bucket } from './bucket.js';
import { CreateOnly } from './create-only.js';
import { listObjects, listUploads } from './listings.js';

const CRC_HEADER = 'x-oss-hash-crc64ecma';
/** A part gets the usual timeout once more for each of these. */
const BYTES_PER_TIMEOUT = 4 * MiB;
/** Below this, copying a view costs less than a write and a TLS record of its own. */
const SMALL_VIEW_BYTES = 16 * KiB;
const JOINED_BYTES = 128 * KiB;

export class OssStore implements BrowsableStore {
  readonly url: string;
  readonly minPartBytes = 100 * KiB;
  readonly partBytes = 4 * MiB;
  private readonly createOnly: CreateOnly;

  constructor(
    private readonly bucket: Bucket,
    private readonly dataStorageClass: string | undefined,
  ) {
    this.url = bucket.url;
    this.createOnly = new CreateOnly(bucket);
  }

  prepare(): Promise<void> {
    return this.createOnly.prepare();
  }

  create(key: string, bytes: Buffer): Promise<'created' | 'exists'> {
    return this.createOnly.create(key, bytes);
  }

  async *read(key: string): AsyncGenerator<Buffer> {
    const answer = await unlessRefused(
      this.bucket.call('read', key, (sdk, name, ctx) => sdk.getStream(name, { ctx })),
      'NoSuchKey',
    );
    if (!answer) throw notFound(this.url, key);
    let checksum = 0n;
    for await (const bytes of answer.body()) {
      checksum = crc64(bytes, checksum);
      yield bytes;
    }
    // Objects from before OSS kept checksums have none.
    if ((answer.headers[CRC_HEADER] ?? `${checksum}`) !== `${checksum}`) {
      const message = `${this.url}/${key} arrived with a different checksum`;
      throw new PenstockError('store.checksum', message, { retryable: true });
    }
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    const headers = await this.bucket.head(key);
    if (!headers) return undefined;
    const checksum = String(headers[CRC_HEADER]);
    if (!/^\d+$/.test(checksum)) throw this.lacks('a CRC-64', 'read', key);
    return { size: Number(headers['content-length']), crc64: BigInt(checksum) };
  }

  list(prefix: string, options: ListOptions = {}): AsyncIterable<StoredObject> {
    return listObjects(this.bucket, prefix, options);
  }

  async delete(key: string): Promise<void> {
    await this.bucket.call('delete', key, (sdk, name, ctx) => sdk.delete(name, { ctx }));
  }

  async beginUpload(key: string): Promise<string> {
    // Penstock reads its own folders back, which an archived object does not allow.
    const storageClass = key.startsWith('_') ? 'Standard' : this.dataStorageClass;
    const headers = { ...this.bucket.keeping(storageClass), ...FORBID_OVERWRITE };
    const { result } = await this.bucket.call('upload', key, (sdk, name, ctx) =>
      sdk.initMultipartUpload(name, { ctx, headers }),
    );
    if (!result.uploadId) throw this.lacks('an upload ID', 'upload', key);
    return result.uploadId;
  }

  async uploadPart(upload: Upload, part: Part): Promise<string> {
    const sending = this.bucket.call(
      'upload',
      upload.key,
      (sdk, name, ctx) => {
        const body = Readable.from(joinSmallViews(part.buffers));
        return sdk.uploadPart(name, upload.uploadId, part.number, body, 0, part.size, { ctx });
      },
      this.bucket.connection.timeoutMs * (1 + part.size / BYTES_PER_TIMEOUT),
    );
    const answer = await unlessRefused(sending, 'NoSuchUpload');
    if (!answer) throw uploadGone(this.url, upload);
    if (answer.headers[CRC_HEADER] !== `${part.crc64}`) throw partDamaged(this.url, upload, part);
    return answer.result.etag;
  }

  /** A part is durable once OSS has acknowledged it. */
  flushUpload(): Promise<void> {
    return Promise.resolve();
  }

  async completeUpload(upload: Upload, etags: readonly string[]): Promise<'completed' | 'gone'> {
    const parts = etags.map((etag, index) => ({ number: index + 1, etag }));
    const completing = this.bucket.call('publish', upload.key, (sdk, name, ctx) =>
      sdk.completeMultipartUpload(name, upload.uploadId, parts, { ctx, headers: FORBID_OVERWRITE }),
    );
    const answer = await unlessRefused(completing, 'NoSuchUpload', 'FileAlreadyExists');
    if (!answer) return 'gone';
    // ali-oss takes any 200 for success, even one whose body is an error.
    if (!answer.result.etag) throw this.lacks('an ETag', 'publish', upload.key);
    return 'completed';
  }

  async abortUpload({ key, uploadId }: Upload): Promise<void> {
    const aborting = this.bucket.call('abort the upload of', key, (sdk, name, ctx) =>
      sdk.abortMultipartUpload(name, uploadId, { ctx }),
    );
    await unlessRefused(aborting, 'NoSuchUpload');
  }

  listUploads(): AsyncIterable<Upload> {
    return listUploads(this.bucket);
  }

  close(): void {
    this.bucket.connection.close();
  }

  private lacks(what: string, verb: string, key: string): PenstockError {
    return this.bucket.connection.badReply(
      this.bucket.action(verb, key),
      `the reply lacks ${what}`,
    );
  }
}

function* joinSmallViews(views: readonly Uint8Array[]): Generator<Uint8Array> {
  let small: Uint8Array[] = [];
  let smallBytes = 0;
  for (const view of views) {
    const isLarge = view.length >= SMALL_VIEW_BYTES;
    if (smallBytes > 0 && (isLarge || smallBytes >= JOINED_BYTES)) {
      yield join(small, smallBytes);
      small = [];
      smallBytes = 0;
    }
    if (isLarge) {
      yield view;
    } else {
      small.push(view);
      smallBytes += view.length;
    }
  }
  if (smallBytes > 0) yield join(small, smallBytes);
}

function join(views: Uint8Array[], size: number): Buffer {
  const joined = Buffer.allocUnsafe(size);
  let at = 0;
  for (const view of views) {
    copyShared(view, joined, at);
    at += view.length;
  }
  return joined;
}
