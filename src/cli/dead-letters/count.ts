import { sum } from '../../base/collections.js';
import { nameOf } from '../../base/partition.js';
import { printable } from '../../base/printable.js';
import { withProgress } from '../../base/progress.js';
import { counted, print } from '../../base/terminal.js';
import { storedEnvelopes } from '../../ingest/sources/archive/envelope-file.js';
import { listObjects, mapAhead } from '../../sink/commit/access.js';
import { DEAD_LETTER_FOLDER, parseFileKey } from '../../sink/commit/file-name.js';
import { hidesValues } from '../../worker/steps/hiding.js';
import { parseMoment } from '../bound.js';
import { type JobFlags, type PipelineLogs, selectAllLogs } from '../selection.js';
import { type AlikeLetters, ReasonTally } from './tally.js';

const FILES_AT_ONCE = 8;
const MAX_LISTED = 20;

interface CountOptions extends JobFlags {
  since?: string;
  json?: boolean;
}

/** Counts the letters under each sink's `_dead-letter/` by reason. It needs no broker. */
export async function countDeadLetters(
  path: string | undefined,
  options: CountOptions,
): Promise<void> {
  const since = options.since === undefined ? -Infinity : parseMoment('--since', options.since);
  for await (const logs of selectAllLogs(path, options)) {
    const pipeline = logs.pipeline.name;
    const kinds = await kindsIn(logs, since);
    if (!options.json) {
      await printKinds(pipeline, `${logs.access.store.url}/${DEAD_LETTER_FOLDER}/`, kinds);
      continue;
    }
    for (const kind of kinds) {
      await print(JSON.stringify({ pipeline, ...kind, storedAt: new Date(kind.storedAt) }));
    }
  }
}

async function kindsIn(
  { pipeline, access, partitions }: PipelineLogs,
  since: number,
): Promise<AlikeLetters[]> {
  const tally = new ReasonTally(hidesValues(pipeline.transforms));
  const names = new Set(partitions.map(nameOf));
  const numbers = new Set<number | undefined>(partitions.map(({ partition }) => partition));
  const files = listObjects(access, `${DEAD_LETTER_FOLDER}/`);
  const readings = mapAhead(files, FILES_AT_ONCE, async ({ key, modifiedAt }) => {
    if (modifiedAt < since || !numbers.has(parseFileKey(key)?.partition)) return 0;
    for await (const run of storedEnvelopes(access, key)) {
      for (const { envelope } of run) {
        // A file has one topic, which its name does not tell.
        if (!names.has(nameOf(envelope))) return 0;
        tally.add(envelope, modifiedAt);
      }
    }
    return 1;
  });
  let read = 0;
  await withProgress(
    () => `${pipeline.name}: read ${counted(read, 'file')}`,
    async () => {
      for await (const count of readings) read += count;
    },
  );
  return tally.commonestFirst();
}

async function printKinds(pipeline: string, place: string, kinds: AlikeLetters[]): Promise<void> {
  const lettersOf = (some: AlikeLetters[]): string =>
    counted(
      sum(some, ({ count }) => count),
      'dead letter',
    );
  await print(`${pipeline}: ${lettersOf(kinds)} in ${place}`);
  const width = kinds[0]?.count.toLocaleString('en').length ?? 0;
  for (const kind of kinds.slice(0, MAX_LISTED)) {
    const { count, code, reason, offset, storedAt, isMixed } = kind;
    const words = `${code}: ${isMixed ? 'other reasons, such as ' : ''}${printable(reason)}`;
    await print(`  ${count.toLocaleString('en').padStart(width)}  ${words}`);
    const when = new Date(storedAt).toISOString();
    await print(`  ${' '.repeat(width)}  last at ${nameOf(kind)} offset ${offset}, stored ${when}`);
  }
  const rest = kinds.slice(MAX_LISTED);
  if (rest.length === 0) return;
  await print(
    `  and ${lettersOf(rest)} for ${counted(rest.length, 'other reason')}, which --json lists`,
  );
}
