import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { classPathOf } from '../kafka/java.js';
import { Jvm } from '../kafka/jvm.js';
import { freePort } from '../kafka/ports.js';

const START_TIMEOUT_MS = 180_000;

/** Iceberg's own REST catalog, with no authentication. It keeps its port and tables across restarts. */
export class JavaCatalog {
  readonly uri: string;
  /** The directory of the tables, each in `<namespace>/<table>`. */
  readonly warehouse: string;
  private jvm?: Jvm;

  private constructor(
    private readonly directory: string,
    readonly port: number,
  ) {
    this.uri = `http://127.0.0.1:${port}`;
    this.warehouse = join(directory, 'warehouse');
  }

  /** The directory takes its database, its log and the warehouse. */
  static async start(directory: string) {
    const catalog = new JavaCatalog(directory, await freePort());
    await catalog.start();
    return catalog;
  }

  get pid() {
    return this.jvm!.pid;
  }

  /** Also after `end`. */
  async start() {
    await mkdir(this.warehouse, { recursive: true });
    const classPath = await classPathOf('iceberg', new URL('.', import.meta.url));
    const flags = ['-Xmx384m', '-XX:TieredStopAtLevel=1', `-Dorg.sqlite.tmpdir=${this.directory}`];
    const args = [`${this.port}`, join(this.directory, 'catalog.db'), `file://${this.warehouse}`];
    const log = join(this.directory, 'catalog.log');
    const jvm = (this.jvm = new Jvm(classPath, [...flags, 'RestCatalog', ...args], log));
    const ready = once(jvm.lines, 'line', { signal: AbortSignal.timeout(START_TIMEOUT_MS) });
    if (await Promise.race([ready.catch(() => false), jvm.exited.then(() => false)])) return;
    await jvm.end('SIGKILL');
    throw new Error(`The catalog did not start:\n${jvm.endOfLog()}`);
  }

  async end(signal: 'SIGTERM' | 'SIGKILL' = 'SIGKILL') {
    await this.jvm?.end(signal);
  }
}
