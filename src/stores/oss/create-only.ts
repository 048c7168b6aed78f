import { PenstockError } from '../../base/errors.js';
import { whileUnderWay } from '../../base/shared-calls.js';
import { SECOND } from '../../base/units.js';
import { notCreateOnly } from '../errors.js';
import { unlessRefused } from '../http/failures.js';
import { isCreateOnly } from '../probe.js';
import { FORBID_OVERWRITE, KEY_TAKEN, type OssClient } from './client.js';

const PROBE_BUDGET_MS = 8 * SECOND;

type Method = 'put' | 'append';

/**
 * Writes objects that must not replace another. A PUT can forbid overwriting only in a bucket that
 * has never had versioning. In the others, an append at position 0 has the same effect.
 *
 * ali-oss sends the Content-MD5 of each body, so OSS refuses one that changed on the way.
 */
export class CreateOnly {
  private method: Method | 'unknown' | 'outdated' = 'unknown';

  constructor(private readonly client: OssClient) {}

  readonly prepare = whileUnderWay(() => this.chooseMethod());

  async create(key: string, bytes: Buffer): Promise<'created' | 'exists'> {
    if (this.method === 'unknown') await this.prepare();
    if (this.method === 'append') return this.createByAppend(key, bytes);
    if (this.method === 'put') {
      const written = await this.write('put', key, bytes);
      if (written?.versionId === undefined) return written ? 'created' : 'exists';
      if (this.method === 'put') this.method = 'outdated';
    }
    throw new PenstockError(
      'store.versioning-changed',
      `versioning was turned on for the bucket of ${this.client.url} while it was being written`,
    );
  }

  private async createByAppend(key: string, bytes: Buffer): Promise<'created' | 'exists'> {
    if (bytes.length === 0) {
      // An empty append would leave position 0 open. Rivals for a marker write the same nothing.
      if (await this.client.headersOf(key)) return 'exists';
      await this.write('put', key, bytes);
      return 'created';
    }
    const appending = this.write('append', key, bytes).then((ok) => (ok ? 'created' : 'exists'));
    const outcome = await unlessRefused(appending, 'ObjectNotAppendable');
    if (outcome) return outcome;
    // Either a PUT made the object, or a delete marker stands in its place.
    if (await this.client.headersOf(key)) return 'exists';
    throw new PenstockError(
      'store.deleted-key',
      `${this.client.url}/${key} was deleted, and a bucket with versioning cannot safely create it again; restore it, remove all its versions, or choose another prefix`,
    );
  }

  /** Resolves to undefined when the key is taken. */
  private async write(
    method: Method,
    key: string,
    bytes: Buffer,
    timeoutMs?: number,
  ): Promise<{ versionId?: string } | undefined> {
    // OSS cannot encrypt an appendable object with a named key.
    const headers =
      method === 'put'
        ? { ...this.client.keeping('Standard'), ...FORBID_OVERWRITE }
        : this.client.keeping('Standard', { withKeyId: false });
    const writing = this.client.call(
      'write',
      key,
      (sdk, name): Promise<unknown> => sdk[method](name, bytes, { headers }),
      timeoutMs,
    );
    const answer = await unlessRefused(writing, ...KEY_TAKEN, 'PositionNotEqualToLength');
    return answer && { versionId: answer.headers['x-oss-version-id'] as string | undefined };
  }

  private async chooseMethod(): Promise<void> {
    const deadline = performance.now() + Math.min(PROBE_BUDGET_MS, this.client.timeoutMs);
    if (await this.probe('put', deadline)) this.method = 'put';
    else if (await this.probe('append', deadline)) this.method = 'append';
    else throw notCreateOnly(this.client.url);
  }

  private probe(method: Method, deadline: number): Promise<boolean> {
    const timeLeft = (): number => Math.max(1, deadline - performance.now());
    const versionIds = new Set<string | undefined>();
    /** By version where that is allowed, which leaves no delete marker. */
    const remove = (key: string, versionId?: string): Promise<unknown> =>
      this.client
        .call('delete', key, (sdk, name) => sdk.delete(name, { versionId }), timeLeft())
        .catch(() => versionId && remove(key));
    return isCreateOnly({
      create: async (key, bytes) => {
        const written = await this.write(method, key, bytes, timeLeft());
        if (written) versionIds.add(written.versionId);
        return written ? 'created' : 'exists';
      },
      delete: async (key) => {
        // With none, the winner's reply was lost.
        const written = versionIds.size > 0 ? [...versionIds] : [undefined];
        versionIds.clear();
        await Promise.all(written.map((id) => remove(key, id)));
      },
    });
  }
}
