export interface StoredObject {
  key: string;
  size: number;
  modifiedAt: number;
}

export interface ObjectInfo {
  size: number;
  /** CRC-64/XZ of the whole object, if the store keeps one. */
  crc64?: bigint;
  /** If it keeps none: the object has the mark that `beginUpload` gives to this key. */
  isMarked?: boolean;
}

export interface ListOptions {
  pageSize?: number;
  /** Only keys that sort after this text. */
  after?: string;
}

export interface Upload {
  key: string;
  uploadId: string;
}

export interface UploadPart {
  /** From 1. */
  number: number;
  /** Where the part starts in the finished object. */
  position: number;
  /** Views, often of shared memory. The store has let go of them when the call settles. */
  buffers: readonly Uint8Array[];
  size: number;
  /** CRC-64/XZ of the part, for a server that reports one to compare. */
  crc64: bigint;
}

/**
 * What the commit protocol needs of a bucket or a directory. Keys are relative to the sink's URL.
 *
 * Each call is one attempt with a deadline; the caller retries. A call rejects with a `store.*`
 * PenstockError, after which a write may or may not have happened, or may still happen.
 */
export interface Store {
  readonly url: string;
  /** Only the last part of an upload may be smaller. */
  readonly minPartBytes: number;
  /** The part size that suits this store when memory allows. */
  readonly partBytes: number;
  /** Parts cost less if they start and end at multiples of this. Only where there is no minimum. */
  readonly partAlignment?: number;

  /** Proves that the store can be written and that of racing creates of one key only one wins. */
  prepare(): Promise<void>;

  /** Writes a small object, whole and durably, unless the key is taken. */
  create(key: string, bytes: Buffer): Promise<'created' | 'exists'>;
  /** Writes a small object over any that has the key. A reader gets the old or the new, whole. */
  overwrite(key: string, bytes: Buffer): Promise<void>;
  /** Rejects with `store.not-found` when the object is absent. */
  read(key: string): AsyncIterable<Buffer>;
  head(key: string): Promise<ObjectInfo | undefined>;
  /**
   * Only where a listing costs as much as its whole folder. Text that stays the same for as long as
   * the object exists, and that a later object at its key does not have. Undefined if it is absent.
   */
  stampOf?(key: string): Promise<string | undefined>;
  /** Objects whose key starts with `prefix`, in ascending byte order, paged as they are taken. */
  list(prefix: string, options?: ListOptions): AsyncIterable<StoredObject>;
  /** Succeeds when the object is absent. `store.immutable`: a retention policy still protects it. */
  delete(key: string): Promise<void>;

  /** Starts an upload that no reader can see. Many uploads may share a key. */
  beginUpload(key: string): Promise<string>;
  /**
   * Returns the part's ETag. Rejects with `store.upload-gone` when the upload has ended, and with
   * `store.checksum` when a server got other bytes than were sent.
   */
  uploadPart(upload: Upload, part: UploadPart): Promise<string>;
  /** Makes the parts so far survive a power cut. Called once, before the commit point. */
  flushUpload(upload: Upload): Promise<void>;
  /** `gone`: the upload was completed or aborted before, or the key is taken; `head` tells which. */
  completeUpload(upload: Upload, etags: readonly string[]): Promise<'completed' | 'gone'>;
  /** Succeeds when the upload has already ended. */
  abortUpload(upload: Upload): Promise<void>;
  /** Every unfinished upload under the sink's URL, other writers' included. */
  listUploads(): AsyncIterable<Upload>;

  /** Ends open connections and timers. */
  close(): void;
}
