import pLimit from 'p-limit';
import { PenstockError } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import { type Access, listObjects } from '../../sink/commit/access.js';
import { LOG_ROOT } from '../../sink/commit/entry.js';
import { parseFileKey } from '../../sink/commit/file-name.js';
import { groupOf } from '../../daemon/settings.js';
import { LAST_CHARACTER } from '../../stores/keys.js';
import type { StoredObject } from '../../stores/store.js';
import { fractionDone, withProgress } from '../../base/progress.js';
import { IS_FAULT, type Report, LogAudit } from './log-audit.js';
import { type JobOptions, type PipelineLogs, selectAllLogs } from '../selection.js';
import { openSourceOf } from '../../daemon/lifecycle/open-source.js';
import { counted, print } from '../../base/terminal.js';

const PARTITIONS_AT_ONCE = 4;

interface VerifyOptions extends JobOptions {
  json?: boolean;
}

/** Checks logs against the files and the source, changing nothing. Rejects if it finds a fault. */
export async function runVerify(path: string | undefined, options: VerifyOptions): Promise<void> {
  let faults = 0;
  for await (const logs of selectAllLogs(path, options))
    faults += await verifyPipeline(logs, options);
  if (faults > 0) throw new PenstockError('log.faults', `found ${counted(faults, 'fault')}`);
}

async function verifyPipeline(logs: PipelineLogs, { json }: VerifyOptions): Promise<number> {
  const { access, partitions } = logs;
  const pipeline = logs.pipeline.name;
  const say = (fields: object, text: string): Promise<void> =>
    print(json ? JSON.stringify({ pipeline, ...fields }) : text);
  let faults = 0;
  const report: Report = (finding) => {
    const fault = IS_FAULT[finding.kind];
    if (fault) faults++;
    const label = `${fault ? 'FAULT' : 'note '} ${finding.kind} ${nameOf(finding)}`;
    return say({ ...finding, fault }, `${label}: ${finding.message}`);
  };

  const source = await openSourceOf(logs.pipeline);
  const existing = new Set((await source.partitions({ allowMissing: true })).map(nameOf));
  const audits = partitions.map((partition) => new LogAudit(partition, access, report));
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
  await findUnexplained(pipeline, access, audits);

  const entries = sum(audits, (audit) => audit.entries);
  await say(
    { kind: 'summary', partitions: audits.length, entries, files: files(), faults },
    `${pipeline}: ${counted(audits.length, 'partition')}, ${counted(entries, 'entry', 'entries')}, ` +
      `${counted(files(), 'file')}, ${faults === 0 ? 'no faults' : counted(faults, 'fault')}`,
  );
  return faults;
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
