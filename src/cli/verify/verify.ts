import pLimit from 'p-limit';
import { PenstockError } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import { type Access, listObjects } from '../../sink/commit/access.js';
import { LOG_ROOT } from '../../sink/commit/entry.js';
import { parseFileKey } from '../../sink/commit/file-name.js';
import { groupOf } from '../../daemon/settings.js';
import { writingOf } from '../../formats/settings.js';
import { LAST_CHARACTER } from '../../stores/keys.js';
import type { StoredObject } from '../../stores/store.js';
import { fractionDone, withProgress } from '../../base/progress.js';
import { IS_FAULT, type Report, LogAudit } from './log-audit.js';
import { type JobFlags, type PipelineLogs, requireStore, selectAllLogs } from '../selection.js';
import { Accepted } from './accepted.js';
import { type AcceptOptions, Proposal } from './proposal.js';
import { TableLedger } from './table-ledger.js';
import { openSourceOf } from '../../daemon/lifecycle/open-source.js';
import { counted, print } from '../../base/terminal.js';

const PARTITIONS_AT_ONCE = 4;
/** Past so many, the rows of neighbouring entries are counted together. */
const MAX_SPANS = 1_000_000;

interface VerifyOptions extends JobFlags, AcceptOptions {
  json?: boolean;
}

/** Checks logs against the files and the source. Rejects if it finds a fault that is not accepted. */
export async function runVerify(path: string | undefined, options: VerifyOptions): Promise<void> {
  const proposal = Proposal.of(options);
  let faults = 0;
  for await (const logs of selectAllLogs(path, options, { onlyOne: proposal !== undefined }))
    faults += await verifyPipeline(logs, options, proposal);
  if (faults > 0) throw new PenstockError('log.faults', `found ${counted(faults, 'fault')}`);
}

/** Returns the number of faults that are left. */
async function verifyPipeline(
  logs: PipelineLogs,
  { json }: VerifyOptions,
  proposal: Proposal | undefined,
): Promise<number> {
  const { access, partitions } = logs;
  const accepted = await Accepted.read(access);
  const pipeline = logs.pipeline.name;
  const say = (fields: object, text: string): Promise<void> =>
    print(json ? JSON.stringify({ pipeline, ...fields }) : text);
  let faults = 0;
  const report: Report = async (whole) => {
    const { changes, ...finding } = whole;
    if (changes?.files.some((file) => accepted.explains(file))) return;
    const fault = IS_FAULT[finding.kind];
    if (fault) faults++;
    const { kind, topic, partition } = finding;
    const place = topic === undefined ? '' : ` ${nameOf({ topic, partition: partition! })}`;
    const line = `${kind}${place}: ${finding.message}`;
    const label = proposal?.takes(whole, line) ? 'ACCEPT' : fault ? 'FAULT' : 'note ';
    return say({ ...finding, fault }, `${label} ${line}`);
  };

  const source = await openSourceOf(logs.pipeline);
  const existing = new Set((await source.partitions({ allowMissing: true })).map(nameOf));
  const audits = partitions.map(
    (partition) =>
      new LogAudit(partition, access, report, new TableLedger(MAX_SPANS / partitions.length)),
  );
  let checked = 0;
  const check = async (audit: LogAudit): Promise<void> => {
    await audit.checkEntries();
    await audit.checkSource(source, existing.has(nameOf(audit.partition)), groupOf(logs.pipeline));
    checked++;
  };
  const limit = pLimit(PARTITIONS_AT_ONCE);
  const files = (): number => sum(audits, (audit) => audit.files);
  await withProgress(
    () =>
      `${pipeline}: ${fractionDone(checked, audits.length, 'logs')}, ${counted(files(), 'file')}`,
    () => Promise.all(audits.map((audit) => limit(check, audit))),
  );
  await source.close();
  const inTables = await checkTables(logs, audits, report, accepted);
  await findUnexplained(pipeline, access, audits);
  for (const { name, at, used } of accepted.all) {
    const counts = [
      used.files && counted(used.files, 'file'),
      used.rows && counted(used.rows, 'row'),
    ];
    const what = counts.filter(Boolean).join(' and ');
    const message = `"${name}" changed ${what}, as accepted at ${new Date(at).toISOString()}`;
    if (what) await report({ kind: 'accepted', message });
  }

  const entries = sum(audits, (audit) => audit.entries);
  const rows = inTables
    ? `${counted(inTables.rows, 'row')} in ${counted(inTables.tables, 'table')}, `
    : '';
  await say(
    { kind: 'summary', partitions: audits.length, entries, files: files(), ...inTables, faults },
    `${pipeline}: ${counted(audits.length, 'partition')}, ${counted(entries, 'entry', 'entries')}, ` +
      `${counted(files(), 'file')}, ${rows}${faults === 0 ? 'no faults' : counted(faults, 'fault')}`,
  );
  await proposal?.settle(logs, accepted);
  return faults - (proposal?.faults ?? 0);
}

async function checkTables(
  { pipeline, access }: PipelineLogs,
  audits: LogAudit[],
  report: Report,
  accepted: Accepted,
): Promise<{ tables: number; rows: number } | undefined> {
  const sink = requireStore(pipeline);
  if (!writingOf(sink).tables) {
    const message = `its log has written tables, which only \`format: iceberg\` can check, and this is ${sink.format}`;
    for (const { partition, ledger } of audits) {
      if (ledger.accounts.size > 0) await report({ ...partition, kind: 'unchecked', message });
    }
    return undefined;
  }
  const { TableAudit } = await import('./table-audit.js');
  const audit = new TableAudit(pipeline, access, report, accepted);
  await withProgress(
    () => `${pipeline.name}: counting the rows of table ${audit.tables}`,
    () => audit.run(audits),
  );
  return { tables: audit.tables, rows: audit.rows };
}

function findUnexplained(pipeline: string, access: Access, audits: LogAudit[]): Promise<void> {
  const byLogId = new Map(audits.map((audit) => [audit.logId, audit]));
  let listed = 0;
  return withProgress(
    () => `${pipeline}: listed ${counted(listed, 'object')}`,
    async () => {
      for await (const { key } of objectsOutsideLogs(access)) {
        listed++;
        const name = parseFileKey(key);
        if (name) await byLogId.get(name.logId)?.checkExplained(key, name);
      }
    },
  );
}

async function* objectsOutsideLogs(access: Access): AsyncGenerator<StoredObject> {
  for await (const object of listObjects(access, '')) {
    if (object.key.startsWith(LOG_ROOT)) {
      yield* listObjects(access, '', { after: LOG_ROOT + LAST_CHARACTER });
      return;
    }
    yield object;
  }
}
