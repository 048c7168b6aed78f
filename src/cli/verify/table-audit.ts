import { groupBy } from '../../base/collections.js';
import { hasCode, messageOf } from '../../base/errors.js';
import { counted } from '../../base/terminal.js';
import type { PipelineConfig } from '../../daemon/settings.js';
import { currentSnapshot } from '../../formats/iceberg/metadata.js';
import { tableSettingsOf } from '../../formats/iceberg/settings.js';
import { readingOf } from '../../formats/settings.js';
import { type Access, mapAhead } from '../../sink/commit/access.js';
import { UUID_DIGITS } from '../../sink/targets/table/committer.js';
import { Cursor } from '../../sink/targets/table/cursor.js';
import { rolledBack } from '../../sink/targets/table/fold.js';
import { liveFiles } from '../../sink/targets/table/snapshot-files.js';
import { type IcebergTable, replaced, titleOf } from '../../sink/targets/table/table.js';
import { requireStore, tableOfTopic } from '../selection.js';
import { visitRows } from '../tables/positions.js';
import { replayedOf } from '../tables/replayed.js';
import { TableReader } from '../tables/reader.js';
import type { Accepted } from './accepted.js';
import type { Finding, LogAudit, Report } from './log-audit.js';
import { countRepeatedKeys } from './repeated-keys.js';
import { RowTally } from './row-tally.js';
import { type TableAccount, emptyAccount, withChanges } from './table-ledger.js';
import { countedIn } from '../file-records.js';

const FILES_AT_ONCE = 16;
/** A snapshot may expire while it is read. */
const TRIES = 3;
/** A bit for each, in all of a table's partitions. */
const MARKED_OFFSETS = 2 ** 29;

/** One log's part in a table. */
interface LogInTable {
  audit: LogAudit;
  /** The table's, or its start. */
  uuid: string;
  account: TableAccount;
}

/** Checks a pipeline's tables against logs that have been read. A daemon may write meanwhile. */
export class TableAudit {
  tables = 0;
  rows = 0;

  constructor(
    private readonly pipeline: PipelineConfig,
    private readonly access: Access,
    private readonly report: Report,
    private readonly accepted: Accepted,
  ) {}

  async run(audits: LogAudit[]): Promise<void> {
    using reader = await TableReader.open(requireStore(this.pipeline), this.access);
    const all = audits.flatMap((audit) => this.sharesOf(audit));
    for (const [uuid, shares] of groupBy(all, (share) => share.uuid.slice(0, UUID_DIGITS))) {
      // Loaded after the logs were read, so it has all their entries but the newest.
      const table = await reader.load(shares[0]!.account.name);
      if (table?.uuid.startsWith(uuid)) await this.check(table, shares);
      else await this.reportDropped(shares);
    }
  }

  private sharesOf(audit: LogAudit): LogInTable[] {
    const { accounts, head } = audit.ledger;
    const shares = [...accounts].map(([uuid, account]) => ({ audit, uuid, account }));
    // A quiet partition's entries with files may all have been pruned.
    const own = tableOfTopic(this.pipeline, audit.partition.topic);
    const [name, uuid] = head?.tables?.find(([name]) => name === own) ?? [];
    if (uuid === undefined || shares.some((share) => share.uuid.startsWith(uuid))) return shares;
    const account = { ...emptyAccount(name!), isCurrent: true };
    return [...shares, { audit, uuid, account }];
  }

  private async reportDropped(shares: LogInTable[]): Promise<void> {
    for (const share of shares) {
      const { name, isCurrent, isRewritten } = share.account;
      if (isRewritten && !isCurrent) continue;
      await this.report(
        isCurrent
          ? about(share, 'dropped-table', replaced(name).message)
          : about(
              share,
              'accepted-loss',
              `${titleOf(name)} was dropped, with rows from before a seek`,
            ),
      );
    }
  }

  private async check(table: IcebergTable, shares: LogInTable[]): Promise<void> {
    this.tables++;
    for (const share of shares) await this.checkStanding(table, share);
    let faults = new Map<string, Finding>();
    for (let tries = 1; ; tries++) {
      const earlier = faults;
      try {
        faults = await faultyFiles(table);
        if (faults.size === 0) {
          await this.checkKeys(table);
          return await this.checkRows(table, shares);
        }
      } catch (error) {
        const kind = kindOf(error);
        if (!kind) throw error;
        const message = messageOf(error);
        faults = new Map([[message, { table: table.name, kind, message }]]);
      }
      // What a later snapshot lacks too did not go with an expired one.
      const lasting = [...faults].filter(([key]) => earlier.has(key) || tries === TRIES);
      for (const [, finding] of lasting) await this.report(finding);
      if (lasting.length > 0) return;
      await table.refresh();
    }
  }

  private async checkStanding(table: IcebergTable, share: LogInTable): Promise<void> {
    const { audit, account } = share;
    const head = audit.ledger.head!;
    const cursor = Cursor.of(table.metadata);
    if (account.givenUp > 0) {
      const message = `a seek found that ${table.title} lacked ${counted(account.givenUp, 'row')}`;
      await this.report(about(share, 'accepted-loss', message));
    }
    if (cursor.isRolledBack(head)) {
      return this.report(about(share, 'rolled-back', rolledBack(table).message));
    }
    if (account.newest.length === 0 || cursor.has(head)) return;
    const faults = await audit.checkWaiting(account.newest, table.access);
    // Once they are folded, compaction may remove them.
    if (faults.length > 0) await table.refresh();
    if (Cursor.of(table.metadata).has(head)) return;
    for (const fault of faults) await this.report({ ...fault, table: table.name });
    if (faults.length > 0) return;
    const rows = countedIn(account.newest, 'row');
    const message = `entry ${head.seq} has ${rows} that a daemon has yet to add to ${table.title}`;
    await this.report(about(share, 'unpublished', message));
  }

  private async checkKeys(table: IcebergTable): Promise<void> {
    const { pipeline } = this;
    const isKeyed = tableSettingsOf(requireStore(pipeline)).key ?? readingOf(pipeline).isEvent;
    const repeats = isKeyed ? await countRepeatedKeys(table) : 0;
    if (repeats === 0) return;
    const message = `${table.title} has ${counted(repeats, 'row')} whose key another row has too`;
    await this.report({ table: table.name, kind: 'repeated-keys', message });
  }

  private async checkRows(table: IcebergTable, shares: LogInTable[]): Promise<void> {
    const cursor = Cursor.of(table.metadata);
    const tails = shares.flatMap((share) => {
      const { ledger, partition } = share.audit;
      const head = ledger.head!;
      const hasLater = cursor.has({ logId: head.logId, seq: head.seq + 1 });
      const replayed = replayedOf(table.metadata, partition);
      const spans = ledger.expected(share.account, cursor.has(head), hasLater).map((span) => {
        // The log does not say what a replay made of them.
        const isKnown = replayed.every(([from, until]) => until <= span.from || from >= span.until);
        return isKnown ? span : { ...span, least: 0, most: Infinity, isUnique: false };
      });
      if (!spans[0]) return [];
      const changes = this.accepted.rowsOf(partition, table.uuid, spans[0].from);
      const tally = new RowTally(
        withChanges(spans, changes),
        Math.floor(MARKED_OFFSETS / shares.length),
      );
      return [{ share, partition, from: spans[0].from, tally }];
    });
    await visitRows(table, tails, ({ tally }, offset) => tally.add(offset));
    for (const { share, partition, tally } of tails) {
      this.rows += tally.rows;
      const differences = tally.differences();
      if (differences.length > 0 && (await share.audit.wasSoughtSince())) {
        const message = `a seek came while ${table.title} was read; verify again`;
        await this.report(about(share, 'unchecked', message));
        continue;
      }
      for (const { kind, has, changes } of differences) {
        const rows = changes.map((change) => ({ ...partition, uuid: table.uuid, ...change }));
        const finding = about(share, kind, `${table.title} has ${has}`);
        await this.report({ ...finding, changes: { files: [], rows } });
      }
    }
  }
}

function about({ audit, account }: LogInTable, kind: Finding['kind'], message: string): Finding {
  return { ...audit.partition, table: account.name, kind, message };
}

function kindOf(error: unknown): Finding['kind'] | undefined {
  if (hasCode(error, 'table.file-missing')) return 'missing-file';
  if (hasCode(error, 'table.damaged') || hasCode(error, 'format.damaged')) return 'altered-file';
  return hasCode(error, 'table.unreadable') ? 'unreadable-table' : undefined;
}

/** By path, the live files that are absent or have another size. */
async function faultyFiles(table: IcebergTable): Promise<Map<string, Finding>> {
  const { store, retry } = table.access;
  const faults = new Map<string, Finding>();
  const files = liveFiles(table, currentSnapshot(table.metadata));
  const looks = mapAhead(files, FILES_AT_ONCE, async (file) => {
    return { ...file, found: await retry(() => store.head(file.path)) };
  });
  for await (const { path: url, size, records, found } of looks) {
    if (found?.size === size) continue;
    const state = found ? `has ${counted(found.size, 'byte')}, not ${size}` : 'is missing';
    const message = `${url} ${state} (${counted(records, 'row')}), so ${table.title} cannot be read`;
    const kind = found ? 'altered-file' : 'missing-file';
    faults.set(url, { table: table.name, kind, message, url });
  }
  return faults;
}
