import { decodeList, type ManifestFile } from '../../../src/formats/iceberg/manifest-list.js';
import { partitioningOf } from '../../../src/formats/iceberg/manifest-partitions.js';
import { decodeManifest, type ManifestEntry } from '../../../src/formats/iceberg/manifest.js';
import {
  currentSchema,
  currentSnapshot,
  type Snapshot,
  type TableMetadata,
} from '../../../src/formats/iceberg/metadata.js';
import { liveRows } from '../../support/live-rows.js';
import type { Scenario } from '../scenario.js';
import { type Contents, type Encoders, sentOf } from './rows.js';

export const noPause = async () => {};

interface View {
  manifests: ManifestFile[];
  files: ManifestEntry[];
  /** The list, the manifests and the data files. */
  paths: string[];
}

/** Judges each version of one table as it appears. Of the product it uses only the decoders. */
export class TableReader {
  /** All that the kept snapshots name. */
  needed = new Set<string>();
  private lines = new Set<string>();
  /** Of each column, by name. */
  private readonly ids = new Map<string, number>();
  /** By path. No file ever changes. */
  private readonly views = new Map<string, View>();
  private readonly manifests = new Map<string, ManifestEntry[]>();
  private readonly contents = new Map<string, Contents>();

  constructor(
    private readonly scenario: Scenario,
    private readonly encoders: Encoders,
    private readonly bytesAt: (uri: string) => Buffer | undefined,
  ) {}

  /** Returns the lines that are new in it. */
  async versionAppeared(metadata: TableMetadata): Promise<string[]> {
    try {
      const needed = new Set<string>();
      const snapshot = currentSnapshot(metadata);
      const isNew = snapshot && !this.views.has(snapshot['manifest-list']);
      for (const one of metadata.snapshots) {
        for (const path of (await this.viewOf(metadata, one)).paths) needed.add(path);
      }
      for (const path of needed) if (!this.needed.has(path)) this.bytesOf(path);
      if (isNew) this.scenario.saw(`snapshot: ${snapshot.summary.operation}`);
      this.needed = needed;
      const { keyed } = this.scenario;
      if (!keyed) return await this.newLines(metadata, snapshot);
      const files = snapshot ? (await this.viewOf(metadata, snapshot)).files : [];
      return keyed.judge(await liveRows(files, (path) => this.rowsAt(path)));
    } catch (error) {
      this.scenario.violated((error as Error).message);
      return [];
    }
  }

  deleting(uri: string) {
    if (this.needed.has(uri)) this.scenario.violated(`missing: ${uri} was deleted`);
  }

  async viewOf(metadata: TableMetadata, snapshot: Snapshot) {
    const list = snapshot['manifest-list'];
    const known = this.views.get(list);
    if (known) return known;
    const manifests = await decodeList(this.bytesOf(list), snapshot, noPause);
    const files: ManifestEntry[] = [];
    for (const one of manifests) {
      const entries =
        this.manifests.get(one.path) ??
        (await decodeManifest(
          this.bytesOf(one.path),
          one,
          partitioningOf(metadata, one.specId),
          noPause,
        ));
      this.manifests.set(one.path, entries);
      files.push(...entries.filter(({ status }) => status !== 'deleted'));
    }
    const paths = [list, ...[...manifests, ...files].map(({ path }) => path)];
    this.views.set(list, { manifests, files, paths });
    return this.views.get(list)!;
  }

  private async rowsAt(path: string) {
    const contents = this.contents.get(path) ?? (await this.encoders.read(this.bytesOf(path)));
    this.contents.set(path, contents);
    return contents.rows;
  }

  private async newLines(metadata: TableMetadata, snapshot: Snapshot | undefined) {
    const { fields } = currentSchema(metadata);
    for (const { name, id } of fields) {
      if ((this.ids.get(name) ?? id) !== id) this.scenario.saw('column widened');
      this.ids.set(name, id);
    }
    const lines = new Set<string>();
    const records = new Set<string>();
    for (const file of snapshot ? (await this.viewOf(metadata, snapshot)).files : []) {
      const { rows, ids } = this.contents.get(file.path) ?? (await this.read(file));
      for (const [name, id] of Object.entries(ids)) {
        const field = fields.find((one) => one.name === name);
        if (field?.id === id || rows.every((row) => row[name] == null)) continue;
        throw new Error(`old id: ${file.path} has ${name} as ${id}, and the table as ${field?.id}`);
      }
      for (const { line } of rows) {
        const record = String(line).split(' ', 2).join(' ');
        if (records.has(record)) throw new Error(`duplicate: ${record} again in ${file.path}`);
        records.add(record);
        lines.add(String(line));
      }
    }
    const before = this.lines;
    for (const line of before) if (!lines.has(line)) throw new Error(`loss: ${line} has gone`);
    const total = Number(snapshot?.summary['total-records'] ?? 0);
    if (total !== lines.size) throw new Error(`miscounted: ${lines.size} rows, not ${total}`);
    this.lines = lines;
    return [...lines].filter((line) => !before.has(line));
  }

  private async read({ path, size, records, partition: [value] }: ManifestEntry) {
    const bytes = this.bytesOf(path);
    const contents = await this.encoders.read(bytes);
    const { rows } = contents;
    if (bytes.length !== size || rows.length !== records) throw new Error(`torn: ${path}`);
    for (const row of rows) {
      if (sentOf(row) !== row.sent) throw new Error(`altered: ${row.line} in ${path}`);
      if (value && atob(value) !== row.p) throw new Error(`misplaced: ${row.line} in ${path}`);
    }
    this.contents.set(path, contents);
    return contents;
  }

  bytesOf(uri: string) {
    const bytes = this.bytesAt(uri);
    if (!bytes) throw new Error(`missing: a kept snapshot lacks ${uri}`);
    return bytes;
  }
}

export function deletionOf(key: string) {
  if (key.endsWith('.avro')) return 'manifest or list deleted';
  return key.includes('/merged-') ? 'rewritten file deleted' : "stream's file deleted";
}
