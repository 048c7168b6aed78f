import { hash } from 'node:crypto';
import { SECOND } from '../../../base/units.js';
import { type Access, readObject } from '../../commit/access.js';

const ROOT = '_penstock/unmarked/';
/** Makes the seconds of every date positive, so that keys list in order of time. */
const SECONDS_BIAS = 10 ** 13;
const SECONDS_DIGITS = 14;
const AT_ONCE = 16;

/**
 * Folders that await `_SUCCESS` and are too many to repeat in every log entry. Each is an object
 * that holds the folder's name, and whose key starts with its end. Any daemon may mark it.
 * They are kept by topic, since pipelines that share a store share no topic.
 */
export class ParkedFolders {
  /** The earliest end, as far as this daemon knows. */
  firstEnd = Infinity;

  private readonly root: string;

  constructor(
    private readonly access: Access,
    topic: string,
  ) {
    this.root = `${ROOT}${topic}/`;
  }

  async add(folder: string, end: number): Promise<void> {
    const { store, retry } = this.access;
    const seconds = Math.ceil(end / SECOND);
    const time = String(seconds + SECONDS_BIAS).padStart(SECONDS_DIGITS, '0');
    const digest = hash('sha256', folder).slice(0, 24);
    await retry(() => store.create(`${this.root}${time}-${digest}`, Buffer.from(folder)));
    this.firstEnd = Math.min(this.firstEnd, seconds * SECOND);
  }

  /** Marks and removes those that end by `time`, and learns `firstEnd`. */
  release(time: number, mark: (folder: string) => Promise<void>): Promise<void> {
    const { store, retry } = this.access;
    const releaseOne = async (key: string): Promise<void> => {
      const folder = await retry(() => readObject(store, key));
      if (folder) await mark(folder.toString());
      // In a bucket that refuses deletes, later folders must get their turn all the same.
      await retry(() => store.delete(key), 'chore').catch(() => {});
    };
    return retry(async () => {
      const keys: string[] = [];
      let firstEnd = Infinity;
      for await (const { key } of store.list(this.root, { pageSize: AT_ONCE })) {
        const end = (parseInt(key.slice(this.root.length)) - SECONDS_BIAS) * SECOND;
        if (end > time) {
          firstEnd = end;
          break;
        }
        if (end <= time && keys.push(key) === AT_ONCE) {
          await Promise.all(keys.splice(0).map(releaseOne));
        }
      }
      await Promise.all(keys.map(releaseOne));
      this.firstEnd = firstEnd;
    });
  }
}
