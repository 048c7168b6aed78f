import { PenstockError } from '../../src/base/errors.js';
import { crc64 } from '../../src/base/bytes/checksums.js';
import { notFound, partDamaged, uploadGone } from '../../src/stores/errors.js';
import { checkKey, compareKeys } from '../../src/stores/keys.js';
import type { UploadPart, Store, Upload } from '../../src/stores/store.js';

interface MemoryStoreOptions {
  minPartBytes?: number;
  partBytes?: number;
  /** The clock behind `modifiedAt`. */
  now?: () => number;
}

/** A Store with no timers and no randomness. A write takes effect before its call returns. */
export class MemoryStore implements Store {
  readonly url = 'memory://store';
  readonly minPartBytes: number;
  readonly partBytes: number;
  readonly partAlignment: number | undefined;
  readonly objects = new Map<string, { bytes: Buffer; modifiedAt: number }>();
  /** By upload ID. */
  readonly uploads = new Map<
    string,
    { key: string; parts: Map<number, { bytes: Buffer; etag: string }> }
  >();
  private readonly now: () => number;
  private readonly stamps = new WeakMap<object, string>();
  private stampsGiven = 0;
  private uploadsBegun = 0;

  constructor({ minPartBytes = 0, partBytes = 1024, now = Date.now }: MemoryStoreOptions = {}) {
    this.minPartBytes = minPartBytes;
    this.partBytes = partBytes;
    this.partAlignment = minPartBytes === 0 ? Math.ceil(partBytes / 16) : undefined;
    this.now = now;
  }

  async prepare() {}

  async create(key: string, bytes: Buffer) {
    checkKey(key);
    if (this.objects.has(key)) return 'exists' as const;
    this.objects.set(key, { bytes: Buffer.from(bytes), modifiedAt: this.now() });
    return 'created' as const;
  }

  async overwrite(key: string, bytes: Buffer) {
    checkKey(key);
    this.objects.set(key, { bytes: Buffer.from(bytes), modifiedAt: this.now() });
  }

  async *read(key: string) {
    const object = this.objects.get(key);
    if (!object) throw notFound(this.url, key);
    yield object.bytes;
  }

  async head(key: string) {
    const object = this.objects.get(key);
    return object && { size: object.bytes.length, crc64: crc64(object.bytes) };
  }

  async stampOf(key: string) {
    const object = this.objects.get(key);
    if (object && !this.stamps.has(object)) this.stamps.set(object, `${++this.stampsGiven}`);
    return object && this.stamps.get(object);
  }

  async *list(prefix: string) {
    yield* [...this.objects]
      .filter(([key]) => key.startsWith(prefix))
      .sort(([a], [b]) => compareKeys(a, b))
      .map(([key, { bytes, modifiedAt }]) => ({ key, size: bytes.length, modifiedAt }));
  }

  async delete(key: string) {
    this.objects.delete(key);
  }

  async beginUpload(key: string) {
    checkKey(key);
    const uploadId = `upload-${++this.uploadsBegun}`;
    this.uploads.set(uploadId, { key, parts: new Map() });
    return uploadId;
  }

  async uploadPart(upload: Upload, part: UploadPart) {
    const parts = this.uploads.get(upload.uploadId)?.parts;
    if (!parts) throw uploadGone(this.url, upload);
    const bytes = Buffer.concat(part.buffers);
    if (bytes.length !== part.size || crc64(bytes) !== part.crc64) {
      throw partDamaged(this.url, upload, part);
    }
    const etag = part.crc64.toString(16);
    parts.set(part.number, { bytes, etag });
    return etag;
  }

  async flushUpload() {}

  async completeUpload({ key, uploadId }: Upload, etags: readonly string[]) {
    const parts = this.uploads.get(uploadId)?.parts;
    if (!parts || this.objects.has(key)) return 'gone' as const;
    const bodies = etags.map((etag, index) => {
      const part = parts.get(index + 1);
      const minimum = index < etags.length - 1 ? this.minPartBytes : 0;
      if (part?.etag === etag && part.bytes.length >= minimum) return part.bytes;
      throw new PenstockError('store.rejected', `part ${index + 1} of ${key} is missing or small`);
    });
    this.objects.set(key, { bytes: Buffer.concat(bodies), modifiedAt: this.now() });
    this.uploads.delete(uploadId);
    return 'completed' as const;
  }

  async abortUpload({ uploadId }: Upload) {
    this.uploads.delete(uploadId);
  }

  async *listUploads() {
    yield* [...this.uploads].map(([uploadId, { key }]) => ({ key, uploadId }));
  }

  close() {}
}
