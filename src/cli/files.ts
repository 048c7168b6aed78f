import { PenstockError } from '../base/errors.js';
import { nameOf, partitionFlags, type TopicPartition } from '../base/partition.js';
import type { Access } from '../sink/commit/access.js';
import { type Entry, type FileRecord, urlOf } from '../sink/commit/entry.js';
import { historyOf, ownFiles } from '../sink/commit/history.js';
import { fractionDone, withProgress } from '../base/progress.js';
import { parseMoment } from './bound.js';
import { parseConfigHash } from './config-hash.js';
import { printSchemas } from './schema/print.js';
import { type JobFlags, selectAllLogs } from './selection.js';
import { counted, print, warn } from '../base/terminal.js';
import { refuse } from './usage.js';

/** Widths suit most values; rows are printed as they are read, so a longer one only shifts its row. */
const COLUMNS = {
  COMMITTED: 24,
  PARTITION: 16,
  OFFSETS: 21,
  RECORDS: -9,
  BYTES: -11,
  ROLLED: 10,
  CONFIG: 16,
  FILE: 0,
};

interface FilesOptions extends JobFlags {
  since?: string;
  schema?: string;
  until?: string;
  /** A config hash, or its first digits. */
  config?: string;
  json?: boolean;
  live?: boolean;
  table?: string;
}

/** Offsets `[from, to)` of one partition that one config stored without a break. */
interface ConfigSpan extends TopicPartition, Pick<Entry, 'config' | 'from' | 'to'> {}

/** Lists committed files from the log alone, each partition's newest first. */
export async function runFiles(path: string | undefined, options: FilesOptions): Promise<void> {
  if (options.schema !== undefined) return printSchemas(path, options.schema, options);
  if (options.live) return (await import('./tables/live-files.js')).printLiveFiles(path, options);
  if (options.table !== undefined) {
    throw new PenstockError('usage.flags', '--table goes with --live');
  }
  const listing = new Listing(options);
  let progress = 'looking for logs';
  await withProgress(
    () => progress,
    async () => {
      for await (const { pipeline, access, partitions } of selectAllLogs(path, options)) {
        for (const [done, partition] of partitions.entries()) {
          progress = `${pipeline.name}: ${fractionDone(done, partitions.length, 'logs')}`;
          await listing.addLog(pipeline.name, access, partition);
        }
      }
    },
  );
  if (!options.json) await listing.printSummary();
  if (listing.hasTables) {
    warn(
      "a table's files may have been merged since, and must not be removed by hand; --live lists those that it has now",
    );
  }
}

class Listing {
  hasTables = false;
  private readonly since: number;
  private readonly until: number;
  private readonly hash: string;
  private readonly stretches: ConfigSpan[] = [];
  private readonly total = { files: 0, records: 0, bytes: 0 };

  constructor(private readonly options: FilesOptions) {
    if (options.since === undefined)
      refuse('give --since, such as --since 2h, or --schema, or --live for a table');
    this.since = parseMoment('--since', options.since);
    this.until = options.until === undefined ? Infinity : parseMoment('--until', options.until);
    if (this.since >= this.until) refuse('--since must come before --until');
    this.hash = parseConfigHash(options.config);
  }

  async addLog(pipeline: string, access: Access, partition: TopicPartition): Promise<void> {
    const log = `the log of ${nameOf(partition)}`;
    let oldest: Entry | undefined;
    for await (const { entry, newer, standing } of historyOf(access, partition)) {
      if (standing === 'void') continue;
      if (standing === 'after-hole') warn(`${log} lacks entries; run \`penstock verify\``);
      if (entry.at < this.since) return;
      oldest = entry;
      if (entry.at >= this.until || !entry.config.startsWith(this.hash)) continue;
      if (entry.kind === 'data') this.extendStretch(partition, entry);
      for (const file of ownFiles(entry, newer)) {
        if (file.table) this.hasTables = true;
        await this.printFile({ pipeline, ...partition }, entry, file, access.store);
      }
    }
    if (oldest && oldest.seq > 0) {
      warn(`${log} goes back only to ${new Date(oldest.at).toISOString()}`);
    }
  }

  async printSummary(): Promise<void> {
    const { files, records, bytes } = this.total;
    const totals = [counted(files, 'file'), counted(records, 'record'), counted(bytes, 'byte')];
    await print(files > 0 ? `\n${totals.join(', ')}` : 'No files were committed that match.');
    if (this.stretches.length === 0) return;
    await print('\nOffsets by config. `penstock replay --config <hash>` takes all of one:');
    for (const { config, from, to, ...partition } of this.stretches) {
      await print(`${config}  ${partitionFlags(partition)} --from ${from} --to ${to}`);
    }
  }

  private extendStretch(partition: TopicPartition, { config, from, to }: Entry): void {
    const last = this.stretches.at(-1);
    const goesOn =
      last?.config === config && last.from === to && nameOf(last) === nameOf(partition);
    if (goesOn) last.from = from;
    else this.stretches.push({ ...partition, config, from, to });
  }

  private async printFile(
    place: TopicPartition & { pipeline: string },
    { at, config }: Entry,
    file: FileRecord,
    store: Access['store'],
  ): Promise<void> {
    const { kind, firstOffset, lastOffset, records, size, rolled, table } = file;
    const committedAt = new Date(at).toISOString();
    const url = urlOf(file, store);
    if (this.options.json) {
      const contents = { kind, firstOffset, lastOffset, records, size, rolled, table: table?.name };
      return print(JSON.stringify({ ...place, committedAt, ...contents, config, url }));
    }
    if (this.total.files++ === 0) await print(row(Object.keys(COLUMNS)));
    this.total.records += records;
    this.total.bytes += size;
    const offsets = `${firstOffset}-${lastOffset}`;
    await print(row([committedAt, nameOf(place), offsets, records, size, rolled, config, url]));
  }
}

/** A negative width aligns to the right. */
function row(cells: (string | number)[]): string {
  return Object.values(COLUMNS)
    .map((width, index) => String(cells[index]).padEnd(width).padStart(-width))
    .join('  ');
}
