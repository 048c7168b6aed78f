// A job that writes a table through a stand-in catalog, and what other engines do to that table.
import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Test } from 'tap';
import { currentSchema, currentSnapshot } from '../../src/formats/iceberg/metadata.js';
import { tableSettings } from '../../src/formats/iceberg/settings.js';
import { TableReader } from '../../src/cli/tables/reader.js';
import { openAccess } from '../../src/sink/commit/access.js';
import { liveFiles } from '../../src/sink/targets/table/snapshot-files.js';
import { commit } from '../sink/targets/table/rig.js';
import { collect } from '../support/collect.js';
import { temporaryDirectory } from '../support/daemon.js';
import { refusal, StandInCatalog } from '../support/iceberg/stand-in.js';
import type { MockKafka } from '../support/mock-kafka.js';
import { queryParquet, TABLE, writeParquet } from '../support/parquet.js';
import { Job, type Settings } from './job.js';

export const range = (from: number, until: number) =>
  Array.from({ length: until - from }, (_, n) => from + n);

export class TableJob extends Job {
  catalog!: StandInCatalog;
  private kafka!: MockKafka;
  private sent = 0;

  static async start(t: Test, kafka: MockKafka, topic: string, table = {}, more: Settings = {}) {
    const location = pathToFileURL(temporaryDirectory(t)).href;
    const catalog = await StandInCatalog.start(t, { location });
    const own = { catalog: { uri: catalog.uri }, name: 'shop.orders', upkeep: false, ...table };
    const sink = { format: 'iceberg', path: undefined, table: own };
    await kafka.createTopic(topic);
    const job = new TableJob(t, kafka.brokers, topic, { decode: 'json', ...more, sink });
    return Object.assign(job, { catalog, kafka });
  }

  /** Each record's `id` is its offset. */
  send(count: number) {
    const ids = range(this.sent, (this.sent += count));
    const records = ids.map((id) => JSON.stringify({ id, kind: id % 2 ? 'odd' : 'even' }));
    return this.kafka.produce(this.topic, records);
  }

  /** Sends records, and waits for a running daemon to have stored them. */
  async store(daemon: ReturnType<Job['start']>, count: number) {
    await this.send(count);
    await daemon.logged('committed', { partition: 0, to: this.sent });
  }

  /** Leaves the log with an entry that its tables have not folded, and returns its files. */
  async decideOnly(daemon: ReturnType<Job['start']>, count: number) {
    let refused = 0;
    this.catalog.faults.commit = () => (refused++, refusal(503, 'Unavailable'));
    await this.send(count);
    await daemon.until('a commit', () => refused > 0);
    await daemon.end('SIGKILL');
    await this.catalog.settled();
    delete this.catalog.faults.commit;
    return this.entries().at(-1)!.files;
  }

  /** As DuckDB reads them from the live files. */
  async ids(name = 'shop.orders') {
    const { bytes } = await this.open(name);
    const result = await queryParquet(bytes, `SELECT id::INTEGER FROM ${TABLE} ORDER BY id`);
    return result.getColumnsJS()[0];
  }

  /** Replaces all files with one that DuckDB makes of `rows`, and deletes them. */
  async compact(query = 'FROM rows') {
    const { table, files, bytes } = await this.open('shop.orders');
    const ids = currentSchema(table.metadata).fields.map(({ name, id }) => `${name}: ${id}`);
    const sql = `WITH rows AS (FROM ${TABLE}) ${query}`;
    const merged = await writeParquet(bytes, sql, `FIELD_IDS {${ids.join()}}`);
    const records = (await queryParquet(merged, `FROM ${TABLE}`)).currentRowCount;
    const path = `${table.folderFor('data')}/${randomUUID()}.parquet`;
    writeFileSync(fileURLToPath(path), merged);
    const file = { ...files[0]!, path, records, size: merged.length, columns: [], splits: [] };
    const removed = new Set(files.map((one) => one.path));
    await commit(table, [file], { operation: 'replace', removed });
    for (const old of removed) rmSync(fileURLToPath(old));
    return path;
  }

  /** Returns what sets the table back to the snapshot that it has now. */
  mark(name = 'shop.orders') {
    const { refs, 'current-snapshot-id': id } = this.catalog.tables.get(name)!.metadata;
    return () => {
      const { metadata, metadataUri } = this.catalog.tables.get(name)!;
      this.catalog.tables.set(name, {
        metadata: { ...metadata, refs, 'current-snapshot-id': id },
        metadataUri: `${metadataUri}.back`,
      });
    };
  }

  private async open(name: string) {
    const table = tableSettings.parse({ catalog: { uri: this.catalog.uri } });
    const settings = { url: this.url, table } as Parameters<typeof TableReader.open>[0];
    const reader = await TableReader.open(settings, await openAccess(settings));
    this.t.teardown(() => reader[Symbol.dispose]());
    const loaded = (await reader.load(name))!;
    const files = await collect(liveFiles(loaded, currentSnapshot(loaded.metadata)));
    const bytes = files.map(({ path }) => readFileSync(fileURLToPath(path)));
    return { table: loaded, files, bytes };
  }
}
