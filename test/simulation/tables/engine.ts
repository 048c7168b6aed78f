import { groupBy } from '../../../src/base/collections.js';
import { columnsOf } from '../../../src/formats/iceberg/types.js';
import { termsOf } from '../../../src/formats/iceberg/file-terms.js';
import type { DataFile } from '../../../src/formats/iceberg/data-file.js';
import { encodeList } from '../../../src/formats/iceberg/manifest-list.js';
import { partitioningOf, partitionOf } from '../../../src/formats/iceberg/manifest-partitions.js';
import {
  addedEntry,
  encodeManifest,
  type ManifestEntry,
} from '../../../src/formats/iceberg/manifest.js';
import {
  currentSchema,
  currentSnapshot,
  type Snapshot,
} from '../../../src/formats/iceberg/metadata.js';
import { sourceOfBytes } from '../../../src/formats/parquet/read/file.js';
import { CHECKPOINT_MS, type Scenario } from '../scenario.js';
import type { ServedTable } from './catalog-lake.js';
import { noPause } from './reader.js';

const isData = ({ content }: ManifestEntry) => content === 'data';

/**
 * Another engine, which knows nothing of Penstock. It compacts a partition, and it expires all but
 * the current snapshot and deletes their files at once.
 */
export class Engine {
  private readonly scenario: Scenario;

  constructor(private readonly table: ServedTable) {
    this.scenario = table.lake.scenario;
  }

  workLater() {
    this.later(CHECKPOINT_MS, async () => {
      if (!this.scenario.stormy) return;
      this.workLater();
      await (this.scenario.chance(0.5) ? this.compact() : this.expire());
    });
  }

  private later(mostMs: number, work: () => Promise<void>) {
    const { timeline, dice } = this.scenario;
    timeline.after(dice.between(1, mostMs), () => void work());
  }

  private async liveFiles() {
    const { metadata } = this.table.current;
    const snapshot = currentSnapshot(metadata);
    return snapshot ? (await this.table.reader.viewOf(metadata, snapshot)).files : [];
  }

  private async compact() {
    const { table, scenario } = this;
    const { metadata } = table.current;
    const files = await this.liveFiles();
    if (!files.some(isData)) return;
    const chosen = { ...scenario.dice.pick(files.filter(isData)), columns: [] };
    const own = files.filter((file) => partitionOf(file) === partitionOf(chosen));
    const [deletes, data] = [own.filter((file) => !isData(file)), own.filter(isData)];
    const inputs = [...deletes, ...data];
    const schema = currentSchema(metadata);
    const columns = JSON.stringify(columnsOf(schema));
    const plan = { ...termsOf(metadata, schema, chosen, {}), columns, deletes, files: data };
    const source = sourceOfBytes(
      Buffer.concat(inputs.map((one) => table.reader.bytesOf(one.path))),
    );
    const pieces: Buffer[] = [];
    const result = table.lake.encoders.merge(plan, source, (some) => {
      pieces.push(Buffer.concat(some));
    });
    const bytes = Buffer.concat(pieces);
    const path = await this.write('data', 'parquet', bytes);
    const output = { ...chosen, ...result, path, size: bytes.length };
    this.later(CHECKPOINT_MS / 3, () => this.swap(inputs, output));
  }

  private async swap(inputs: ManifestEntry[], output: DataFile) {
    const { table, scenario } = this;
    const { metadata } = table.current;
    const files = await this.liveFiles();
    const kept = files.filter(({ path }) => !inputs.some((input) => input.path === path));
    const hasNewDeletes = kept.some(
      (one) => !isData(one) && partitionOf(one) === partitionOf(output),
    );
    if (hasNewDeletes || kept.length + inputs.length > files.length) {
      return scenario.saw("engine's rewrite refused");
    }

    const parent = currentSnapshot(metadata)!;
    const id = BigInt(`0x${scenario.timeline.token(15)}`);
    const sequence = metadata['last-sequence-number'] + 1;
    const entries = [
      addedEntry(output, id, sequence),
      ...kept.map((entry): ManifestEntry => ({ ...entry, status: 'existing' })),
    ];
    const manifests = [];
    for (const own of groupBy(entries, isData).values()) {
      const { bytes, described } = await encodeManifest(own, partitioningOf(metadata, 0), noPause);
      const path = await this.write('metadata', 'avro', bytes);
      const minSequence = Math.min(...own.map((entry) => entry.sequence));
      manifests.push({ ...described, path, snapshotId: id, sequence, minSequence });
    }
    const snapshot: Snapshot = {
      'snapshot-id': id,
      'parent-snapshot-id': parent['snapshot-id'],
      'sequence-number': sequence,
      'timestamp-ms': scenario.pacedNow(),
      'manifest-list': '',
      summary: { operation: 'replace', 'total-records': parent.summary['total-records']! },
    };
    const list = await encodeList(manifests, snapshot, noPause);
    snapshot['manifest-list'] = await this.write('metadata', 'avro', list);
    scenario.saw('engine compacted');
    await table.commit({
      requirements: [],
      updates: [
        { action: 'add-snapshot', snapshot },
        { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': id },
      ],
    });
  }

  private async expire() {
    const { table } = this;
    const { snapshots } = table.current.metadata;
    const ids = snapshots.slice(0, -1).map((one) => one['snapshot-id']);
    if (ids.length === 0) return;
    const before = table.reader.needed;
    this.scenario.saw('engine expired');
    await table.commit({
      requirements: [],
      updates: [{ action: 'remove-snapshots', 'snapshot-ids': ids }],
    });
    for (const uri of before) {
      if (!table.reader.needed.has(uri)) table.objects.delete(table.keyOf(uri));
    }
  }

  private async write(folder: string, extension: string, bytes: Buffer) {
    const key = `${folder}/engine-${this.scenario.timeline.token(8)}.${extension}`;
    await this.table.create(key, bytes);
    return `${this.table.current.metadata.location}/${key}`;
  }
}
