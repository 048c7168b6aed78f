import type { LimitFunction } from 'p-limit';
import { combineCrc64, crc64OfAll } from '../../../base/bytes/checksums.js';
import type { Access } from '../../commit/access.js';
import type { UploadPart, Store, Upload } from '../../../stores/store.js';

/** Stores take 10,000 parts; the rest are for what is on its way when a file is told to end. */
const MAX_PARTS = 9_900;

/** An upload that needs only completing. */
export interface StagedUpload extends Upload {
  etags: string[];
  size: number;
  crc64: string;
}

/** Where one file's bytes go, in order, without becoming visible. */
export interface FileUpload {
  readonly parts: Pick<Store, 'partBytes' | 'minPartBytes' | 'partAlignment'>;
  /** True if the file should end, given that `pendingBytes` are still to be written. */
  isFull(pendingBytes: number): boolean;
  /** Settles once nothing points at the buffers. */
  write(buffers: Uint8Array[], size: number, isLast: boolean): Promise<void>;
  /** What it has in the scratch directory, and in memory that only ending the file frees. */
  readonly spooledBytes?: number;
  readonly heldCost?: number;
  /** True if later blocks may have columns that the file cannot get. */
  readonly isOutgrown?: boolean;
  finish(): Promise<StagedUpload>;
  /** One try, which never rejects: a later sweep removes what it leaves. */
  discard(): Promise<void>;
}

export interface UploadAccess extends Pick<Access, 'store' | 'retry'> {
  /** Bounds the requests in flight. */
  limit: LimitFunction;
  rollBytes: number;
  /** After this, not even an abort is sent. */
  closed?: AbortSignal;
}

/** Sends a file as the parts of a multipart upload. */
export class MultipartUpload implements FileUpload {
  readonly parts: FileUpload['parts'];
  private readonly etags: Promise<string>[] = [];
  private upload: Promise<Upload> | undefined;
  private size = 0;
  private crc64 = 0n;

  constructor(
    readonly key: string,
    readonly access: UploadAccess,
  ) {
    this.parts = access.store;
  }

  isFull(pendingBytes: number): boolean {
    return this.size + pendingBytes >= this.access.rollBytes || this.etags.length >= MAX_PARTS;
  }

  async write(buffers: Uint8Array[], size: number): Promise<void> {
    const part: UploadPart = {
      number: this.etags.length + 1,
      position: this.size,
      buffers,
      size,
      crc64: crc64OfAll(buffers),
    };
    this.crc64 = this.size === 0 ? part.crc64 : combineCrc64(this.crc64, part.crc64, size);
    this.size += size;
    const etag = this.begin().then((upload) =>
      this.call((store) => store.uploadPart(upload, part)),
    );
    this.etags.push(etag);
    await etag;
  }

  /** Resolves, to their ETags, once the store has the parts so far. */
  sent(): Promise<string[]> {
    return Promise.all(this.etags);
  }

  async finish(): Promise<StagedUpload> {
    const etags = await this.sent();
    const upload = await this.begin();
    await this.call((store) => store.flushUpload(upload));
    return { ...upload, etags, size: this.size, crc64: String(this.crc64) };
  }

  async discard(): Promise<void> {
    const { store, limit, closed } = this.access;
    // An abort does not remove a part that is still on its way.
    await Promise.allSettled(this.etags);
    await this.upload
      ?.then((upload) => limit(() => (closed?.aborted ? undefined : store.abortUpload(upload))))
      .catch(() => {});
  }

  private begin(): Promise<Upload> {
    const { key } = this;
    return (this.upload ??= this.call(async (store) => ({
      key,
      uploadId: await store.beginUpload(key),
    })));
  }

  /** The slot is kept between attempts, so an outage meets a bounded number of requests. */
  private call<T>(request: (store: Store) => Promise<T>): Promise<T> {
    const { store, retry, limit } = this.access;
    return limit(() => retry(() => request(store)));
  }
}
