import type { PipelineConfig } from '../../daemon/settings.js';
import { readingOf, writingOf } from '../../formats/settings.js';
import { hasSeveralTopics } from '../../ingest/sources/list.js';
import { openAccess } from '../../sink/commit/access.js';
import { logsIn } from '../../sink/commit/find-logs.js';
import { historyOf } from '../../sink/commit/history.js';
import type { SinkSettings } from '../../sink/targets/files/settings.js';
import { requireStore, tableOfTopic } from '../selection.js';
import { refuse } from '../usage.js';

const MAX_EXAMPLES = 20;
const MAX_LOGS_READ = 50;

/** The one table that a pipeline writes, or that `--table` names. Undefined if it writes files. */
export async function selectTable(
  pipeline: PipelineConfig,
  name: string | undefined,
): Promise<string | undefined> {
  const sink = requireStore(pipeline);
  const { tables } = writingOf(sink);
  const subject = `--table: pipeline "${pipeline.name}"`;
  if (!tables) return name === undefined ? undefined : refuse(`${subject} writes no tables`);
  const chosen = name ?? tableOfTopic(pipeline);
  if (chosen !== undefined) return chosen;
  const template = tables.template(
    hasSeveralTopics(pipeline.source),
    readingOf(pipeline).hasChanges,
  );
  const examples = await someTablesOf(sink);
  const hint = examples.length > 0 ? `, such as ${examples.join(', ')}` : '';
  refuse(`${subject} writes the tables ${template}; name one${hint}`);
}

/** From the newest entry of the first few logs, so a large sink may have others. */
async function someTablesOf(sink: SinkSettings): Promise<string[]> {
  using access = await openAccess(sink);
  const names = new Set<string>();
  let logsRead = 0;
  for await (const partition of logsIn(access)) {
    for await (const { entry } of historyOf(access, partition)) {
      for (const [name] of entry.tables ?? []) names.add(name);
      for (const { table } of entry.files) if (table) names.add(table.name);
      break;
    }
    if (names.size >= MAX_EXAMPLES || ++logsRead === MAX_LOGS_READ) break;
  }
  return [...names].sort().slice(0, MAX_EXAMPLES);
}
