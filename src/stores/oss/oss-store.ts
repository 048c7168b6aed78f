import { PenstockError } from '../../base/errors.js';
import { KiB, MiB } from '../../base/units.js';
import { crc64 } from '../../base/bytes/checksums.js';
import { notFound, partDamaged, uploadGone } from '../errors.js';
import { MAX_PAGE, type SocketOptions } from '../http/bucket.js';
import { PartBody, timeoutFor } from '../http/part-body.js';
import { unlessRefused } from '../http/failures.js';
import { isDataKey } from '../keys.js';
import type { BucketLocation } from '../location.js';
import { storageClassOn, type StoreSettings } from '../settings.js';
import type { ListOptions, ObjectInfo, UploadPart, Store, StoredObject, Upload } from '../store.js';
import { FORBID_OVERWRITE, KEY_TAKEN, OssClient, present } from './client.js';
import { CreateOnly } from './create-only.js';
import { Credentials } from './credentials.js';
import { chooseKeySource, type KeySource } from './key-sources.js';
import { type Machine, thisMachine } from './machine.js';
import { findEndpoint } from './target.js';

const CRC_HEADER = 'x-oss-hash-crc64ecma';
const LISTING = '<IsTruncated>';
/** XML cannot carry every character of a key. */
const URL_ENCODED = { 'encoding-type': 'url' };

export interface OssOptions extends SocketOptions {
  machine?: Machine;
  /** In place of the machine's own. */
  keySource?: KeySource | undefined;
}

export async function openOssStore(
  location: BucketLocation,
  settings: StoreSettings,
  { machine = thisMachine(), keySource, ...options }: OssOptions = {},
): Promise<Store> {
  const target = await findEndpoint(location, settings, machine);
  const credentials = await Credentials.from(keySource ?? chooseKeySource(machine));
  return new OssStore(location, settings, target, credentials, options);
}

class OssStore extends OssClient implements Store {
  readonly minPartBytes = 100 * KiB;
  readonly partBytes = 4 * MiB;
  private readonly createOnly = new CreateOnly(this);

  prepare(): Promise<void> {
    return this.createOnly.prepare();
  }

  create(key: string, bytes: Buffer): Promise<'created' | 'exists'> {
    return this.createOnly.create(key, bytes);
  }

  async overwrite(key: string, bytes: Buffer): Promise<void> {
    const headers = this.keeping('Standard');
    await this.call('write', key, (sdk, name) => sdk.put(name, bytes, { headers }));
  }

  async *read(key: string): AsyncGenerator<Buffer> {
    const reading = this.call('read', key, (sdk, name) => sdk.getStream(name));
    const answer = await unlessRefused(reading, 'NoSuchKey');
    if (!answer) throw notFound(this.url, key);
    let checksum = 0n;
    for await (const bytes of answer.exchange.body()) {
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
    const headers = await this.headersOf(key);
    if (!headers) return undefined;
    const checksum = String(headers[CRC_HEADER]);
    if (!/^\d+$/.test(checksum)) throw this.lacks('a CRC-64', 'read', key);
    return { size: Number(headers['content-length']), crc64: BigInt(checksum) };
  }

  list(
    prefix: string,
    { pageSize = MAX_PAGE, after }: ListOptions = {},
  ): AsyncIterable<StoredObject> {
    const action = this.action('list', prefix);
    const scope = {
      prefix: this.prefix + prefix,
      'start-after': after && this.prefix + after,
      'max-keys': `${Math.min(pageSize, MAX_PAGE)}`,
    };
    return this.paged(action, async ([token]) => {
      const query = present({ ...URL_ENCODED, ...scope, 'continuation-token': token });
      const { result, data } = await this.request(action, (sdk) => sdk.listV2(query));
      const items = result.objects.map(({ name, size, lastModified }) => {
        return { key: this.keyOf(name), size, modifiedAt: Date.parse(lastModified) };
      });
      const next = [decodeURIComponent(result.nextContinuationToken ?? '')];
      return { items, next, isTruncated: data.includes(LISTING) ? result.isTruncated : undefined };
    });
  }

  async delete(key: string): Promise<void> {
    await this.call('delete', key, (sdk, name) => sdk.delete(name));
  }

  async beginUpload(key: string): Promise<string> {
    const storageClass = isDataKey(key) ? storageClassOn('oss', this.settings) : 'Standard';
    const headers = { ...this.keeping(storageClass), ...FORBID_OVERWRITE };
    const { result } = await this.call('upload', key, (sdk, name) =>
      sdk.initMultipartUpload(name, { headers }),
    );
    if (!result.uploadId) throw this.lacks('an upload ID', 'upload', key);
    return result.uploadId;
  }

  async uploadPart(upload: Upload, part: UploadPart): Promise<string> {
    const body = new PartBody(part.buffers);
    const sending = this.call(
      'upload',
      upload.key,
      (sdk, name) => sdk.uploadPart(name, upload.uploadId, part.number, body, 0, part.size),
      timeoutFor(part, this.timeoutMs),
    );
    const answer = await unlessRefused(sending, 'NoSuchUpload');
    if (!answer) throw uploadGone(this.url, upload);
    if (answer.headers[CRC_HEADER] !== `${part.crc64}`) throw partDamaged(this.url, upload, part);
    return answer.result.etag;
  }

  async completeUpload(upload: Upload, etags: readonly string[]): Promise<'completed' | 'gone'> {
    const parts = etags.map((etag, index) => ({ number: index + 1, etag }));
    const completing = this.call('publish', upload.key, (sdk, name) =>
      sdk.completeMultipartUpload(name, upload.uploadId, parts, { headers: FORBID_OVERWRITE }),
    );
    const answer = await unlessRefused(completing, 'NoSuchUpload', ...KEY_TAKEN);
    if (!answer) return 'gone';
    // ali-oss takes any 200 for success, even one whose body is an error.
    if (!answer.result.etag) throw this.lacks('an ETag', 'publish', upload.key);
    return 'completed';
  }

  async abortUpload({ key, uploadId }: Upload): Promise<void> {
    const aborting = this.call('abort the upload of', key, (sdk, name) =>
      sdk.abortMultipartUpload(name, uploadId),
    );
    // An upload to a protected key can never be published, so it has as good as ended.
    await unlessRefused(aborting, 'NoSuchUpload', 'FileImmutable');
  }

  listUploads(): AsyncIterable<Upload> {
    const action = this.action('list the uploads of', '');
    return this.paged(action, async ([key, id]) => {
      const query = { prefix: this.prefix, 'key-marker': key, 'upload-id-marker': id };
      const { result, data } = await this.request(action, (sdk) =>
        sdk.listUploads(present({ ...URL_ENCODED, ...query })),
      );
      return {
        items: result.uploads.map(({ name, uploadId }) => ({ key: this.keyOf(name), uploadId })),
        next: [
          decodeURIComponent(String(result.nextKeyMarker ?? '')),
          result.nextUploadIdMarker as string,
        ],
        isTruncated: data.includes(LISTING) ? result.isTruncated : undefined,
      };
    });
  }

  private keyOf(encodedName: string): string {
    return decodeURIComponent(encodedName).slice(this.prefix.length);
  }
}
