// Fills keyed tables of several sizes through a real daemon, and measures commits of changes to
// random keys: warm, and after `kill -9` with empty scratch. DuckDB then checks each table.
import assert from 'node:assert/strict';
import { appendFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import type { Test } from 'tap';
import { stringify } from 'yaml';
import { systemClock } from '../src/base/clock.js';
import { sum } from '../src/base/collections.js';
import { HOUR, MiB, SECOND } from '../src/base/units.js';
import { currentSnapshot } from '../src/formats/iceberg/metadata.js';
import { withoutRetry } from '../src/sink/commit/access.js';
import { FolderCatalog } from '../src/sink/targets/table/catalog/folder.js';
import { liveFiles } from '../src/sink/targets/table/snapshot-files.js';
import { IcebergTable } from '../src/sink/targets/table/table.js';
import { FileStore } from '../src/stores/file/file-store.js';
import { Random } from '../test/chaos/random.js';
import { collect } from '../test/support/collect.js';
import { type Cli, startDaemon, until } from '../test/support/daemon.js';
import { cpuOf, memoryOf } from './proc.js';
import { runScript } from './script.js';

const { values: flags } = parseArgs({
  options: {
    keys: { type: 'string', default: '2000000,20000000' },
    changes: { type: 'string', default: '100000' },
    commits: { type: 'string', default: '7' },
  },
});
const [CHANGES, COMMITS] = [Number(flags.changes), Number(flags.commits)];
const LINES_AT_ONCE = 100_000;
/** A daemon that takes less of a second than this has finished its upkeep. */
const QUIET_CPU_MS = 20;

const script = { teardown: (end: () => void) => process.on('exit', end) } as unknown as Test;

class Trial {
  private readonly dice = new Random(1);
  /** By key, the `version` of its last row. */
  private readonly versions: Uint8Array;
  private readonly paths: Record<'input' | 'lake' | 'scratch' | 'config', string>;
  private daemon!: Cli;
  private version = 0;

  constructor(
    directory: string,
    private readonly keys: number,
  ) {
    const at = (name: string) => join(directory, `${keys}-${name}`);
    this.paths = { input: at('in'), lake: at('lake'), scratch: at('tmp'), config: at('job.yaml') };
    this.versions = new Uint8Array(keys);
    const { input, lake, scratch, config } = this.paths;
    const sink = { url: pathToFileURL(lake).href, format: 'iceberg', table: { key: ['id'] } };
    const rows = { source: { file: { path: input } }, decode: 'json', checkpoint: '5s', sink };
    writeFileSync(config, stringify({ scratch, pipelines: { rows } }));
  }

  async run() {
    for (let first = 0; first < this.keys; first += LINES_AT_ONCE) {
      this.send(Math.min(LINES_AT_ONCE, this.keys - first), (place) => first + place);
    }
    this.start();
    const fill = await this.stored(0);
    await this.quiet();
    const fillPeak = memoryOf(this.daemon.pid)!.peak;
    // From here on the peak is that of the changes.
    writeFileSync(`/proc/${this.daemon.pid}/clear_refs`, '5');
    const [commits, begin] = [[] as number[], cpuOf(this.daemon.pid)!];
    for (let count = 0; count < COMMITS; count++) {
      const before = cpuOf(this.daemon.pid)!;
      this.change();
      commits.push(await this.stored(before));
      await this.quiet();
    }
    const withUpkeep = (cpuOf(this.daemon.pid)! - begin) / COMMITS;
    const { peak } = memoryOf(this.daemon.pid)!;
    const scratchBytes = sizeOf(this.paths.scratch);

    console.log(`Commits to ${this.keys} keys took ${commits.join(', ')} ms of CPU.`);

    await this.daemon.end('SIGKILL');
    rmSync(this.paths.scratch, { recursive: true });
    this.change();
    this.start();
    const restart = await this.stored(0);
    const restartPeak = memoryOf(this.daemon.pid)!.peak;
    await this.daemon.end();
    await this.check();
    const inMiB = (bytes: number) => Math.round(bytes / MiB);
    return {
      keys: this.keys,
      'fill, CPU s': fill / SECOND,
      'median commit, CPU ms': commits.sort((a, b) => a - b)[COMMITS >> 1],
      'mean with upkeep': Math.round(withUpkeep),
      'first after restart': restart,
      'peak RSS MiB: fill, commits, restart': [fillPeak, peak, restartPeak].map(inMiB).join(', '),
      'scratch MiB': inMiB(scratchBytes),
    };
  }

  private start() {
    this.daemon = startDaemon(script, [this.paths.config]);
  }

  private change() {
    this.version++;
    this.send(CHANGES, () => this.dice.between(0, this.keys));
  }

  private send(count: number, keyAt: (place: number) => number) {
    const lines = Array.from({ length: count }, (_, place) => {
      const id = keyAt(place);
      const note = this.dice.between(0, 2 ** 32).toString(36);
      return `{"id":${id},"version":${(this.versions[id] = this.version)},"note":"${note}"}\n`;
    });
    appendFileSync(this.paths.input, lines.join(''));
  }

  /** Returns the CPU time that the daemon took until then. */
  private async stored(before: number) {
    const { daemon } = this;
    const { size } = statSync(this.paths.input);
    const isStored = () => {
      assert.equal(daemon.exit, undefined, daemon.stderr);
      return daemon.logs('committed').at(-1)?.to === size;
    };
    await until('the commit', isStored, HOUR);
    return cpuOf(daemon.pid)! - before;
  }

  private async quiet() {
    for (let last = -Infinity, now; (now = cpuOf(this.daemon.pid)!) - last > QUIET_CPU_MS;) {
      last = now;
      await delay(SECOND);
    }
  }

  private async check() {
    const store = new FileStore(pathToFileURL(this.paths.lake).href, this.paths.lake);
    const catalog = new FolderCatalog(store, systemClock);
    const table = (await IcebergTable.load('', catalog, withoutRetry(store)))!;
    const files = await collect(liveFiles(table, currentSnapshot(table.metadata)));
    const listOf = (content: string) =>
      files.flatMap((file) => (file.content === content ? `'${fileURLToPath(file.path)}'` : []));
    const connection = await (await DuckDBInstance.create(':memory:')).connect();
    const result = await connection.runAndReadAll(`
      SELECT count(*), sum(id), sum((id + 1) * version)
      FROM read_parquet([${listOf('data').join()}], filename = true, file_row_number = true) AS rows
      ANTI JOIN read_parquet([${listOf('position-deletes').join()}])
      ON pos = rows.file_row_number AND file_path[8:] = rows.filename`);
    const { keys, versions } = this;
    const weighted = versions.reduce((all, version, id) => all + (id + 1) * version, 0);
    assert.deepEqual(result.getRows()[0]!.map(Number), [keys, (keys * (keys - 1)) / 2, weighted]);
  }
}

function sizeOf(directory: string) {
  const paths = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  return sum(paths, (path) => statSync(join(directory, path)).size);
}

await runScript('table-keys', async (directory) => {
  for (const keys of flags.keys.split(',')) console.log(await new Trial(directory, +keys).run());
});
