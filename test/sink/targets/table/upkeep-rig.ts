// Upkeep on the rig, with a stand-in for the rewriter, and a checker.
import { sum } from '../../../../src/base/collections.js';
import { PenstockError } from '../../../../src/base/errors.js';
import { MiB } from '../../../../src/base/units.js';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import { currentSnapshot, type Snapshot } from '../../../../src/formats/iceberg/metadata.js';
import { deserialize } from '../../../../src/formats/iceberg/values.js';
import type { Catalog } from '../../../../src/sink/targets/table/catalog/catalog.js';
import type { Rewrite } from '../../../../src/sink/targets/table/rewriter.js';
import { deletesOf, liveFiles } from '../../../../src/sink/targets/table/snapshot-files.js';
import { mergedName } from '../../../../src/sink/targets/table/snapshot-names.js';
import { readList, readLive } from '../../../../src/sink/targets/table/snapshot-store.js';
import { Upkeep, type UpkeepOptions } from '../../../../src/sink/targets/table/upkeep/upkeep.js';
import { collect } from '../../../support/collect.js';
import { commit, Rig } from './rig.js';

export const TARGET = 128 * MiB;
/** What a file takes besides its rows. */
export const FOOTER = 2000;

export const dayOf = ({ partition }: DataFile) => deserialize('date', partition[0]!) as number;

export class UpkeepRig extends Rig {
  readonly rewrites: DataFile[][] = [];

  rowsOf({ path }: DataFile) {
    const object = this.store.objects.get(path);
    if (!object) throw new PenstockError('table.file-missing', path);
    return JSON.parse(object.bytes.toString()) as number[];
  }

  /** Position deletes list rows too. */
  deletes(day: number, rows: number[], own?: Partial<DataFile>): DataFile {
    return { ...this.file(day, 100, rows), content: 'position-deletes', ...own };
  }

  rewrite: Rewrite = async (table, files, deletes) => {
    this.rewrites.push(files);
    const deleted = new Set(deletes.flatMap((file) => this.rowsOf(file)));
    const rows = files.flatMap((file) => this.rowsOf(file)).filter((row) => !deleted.has(row));
    const size = FOOTER + sum(files, (file) => Math.max(1, file.size - FOOTER));
    return rows.length > 0 ? this.file(dayOf(files[0]!), size, rows, mergedName(table)) : undefined;
  };

  async daemon(
    { keep = 100, ...own }: Partial<UpkeepOptions> & { keep?: number } = {},
    catalog?: Catalog,
  ) {
    const table = await this.open(catalog);
    const options = { sink: table.access, targetBytes: TARGET, rewrite: this.rewrite, ...own };
    const upkeep = new Upkeep(table, { settings: { keepSnapshots: keep }, ...options });
    const run = () => upkeep.run(new AbortController().signal);
    return { table, upkeep, run, add: (...files: DataFile[]) => commit(table, files) };
  }

  /** What a reader gets, in order. */
  async rows(snapshot = currentSnapshot(this.metadata)) {
    const files = await collect(liveFiles(await this.open(), snapshot));
    const deletes = files.filter(({ content }) => content !== 'data');
    const rows = files.slice(deletes.length).flatMap((file) => {
      const deleted = deletesOf(file, deletes).flatMap((one) => this.rowsOf(one));
      return this.rowsOf(file).filter((row) => !deleted.includes(row));
    });
    return rows.sort((a, b) => a - b);
  }

  /** Every path that the snapshots name. Rejects if one is absent. */
  async named(snapshots: Snapshot[] = this.metadata.snapshots) {
    const table = await this.open();
    const paths = new Set<string>();
    for (const snapshot of snapshots) {
      paths.add(snapshot['manifest-list']);
      const manifests = (await readList(table, snapshot)).filter(({ path }) => !paths.has(path));
      for await (const [manifest, entries] of readLive(table, manifests)) {
        for (const { path } of [manifest, ...entries]) paths.add(path);
      }
    }
    const missing = [...paths].find((path) => !this.store.objects.has(path));
    if (missing) throw new PenstockError('table.file-missing', missing);
    return paths;
  }

  /** The table's files that no kept snapshot names. */
  async unnamed() {
    const named = await this.named();
    return this.keys(/^memory:/).filter((key) => !named.has(key));
  }
}
