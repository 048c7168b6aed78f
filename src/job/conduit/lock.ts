import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError } from '../../base/errors.js';
import { isRefusal, ignoreRefusal, type ConduitApi, type RemotePipeline } from './api.js';

/** Call before each change. It rejects if another daemon has taken the lock over. */
export type Renew = () => Promise<void>;

/**
 * Lets one daemon at a time change a job's pipelines; two would each add a source. Names are
 * unique in Conduit, so the lock is an empty pipeline, whose description its holder keeps changing.
 */
export class Lock {
  constructor(
    private readonly api: ConduitApi,
    private readonly name: string,
  ) {}

  async isHeld(): Promise<boolean> {
    return (await this.api.findPipeline(this.name)) !== undefined;
  }

  async holding<T>(work: (renew: Renew) => Promise<T>): Promise<T> {
    const lock = await this.take();
    const renew: Renew = () =>
      this.api.describe(lock, freshDescription()).catch((error: unknown) => {
        throw isRefusal(error, 404) ? this.busy('took the lock over') : error;
      });
    try {
      return await work(renew);
    } finally {
      // One that is left behind goes stale.
      await this.api.delete('pipeline', lock.id).catch(() => {});
    }
  }

  private async take(): Promise<RemotePipeline> {
    const { api, name } = this;
    let seen = { description: '', since: 0 };
    for (const deadline = Date.now() + api.timing.lock; Date.now() < deadline;) {
      const held = await api.findPipeline(name);
      if (!held) {
        const lock = await api.createPipeline(name, freshDescription()).catch(ignoreRefusal(409));
        if (lock) return lock;
      } else if (held.config.description !== seen.description) {
        seen = { description: held.config.description, since: Date.now() };
      } else if (Date.now() - seen.since > api.timing.staleLock) {
        await api.delete('pipeline', held.id);
      }
      await delay(api.timing.poll);
    }
    throw this.busy('keeps the lock');
  }

  private busy(what: string): PenstockError {
    const message = `another daemon is changing this job's pipelines on Conduit, and ${what} ${this.name}`;
    return new PenstockError('system.conduit-busy', message);
  }
}

function freshDescription(): string {
  return `Penstock is changing this job's pipelines (${randomUUID()})`;
}
