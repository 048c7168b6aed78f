import { existsSync } from 'node:fs';
import { PenstockError } from '../../base/errors.js';
import { topicsOf } from '../../base/partition.js';
import { print, warn } from '../../base/terminal.js';
import type { StructType } from '../../formats/columns/types.js';
import type { SchemaPrinter } from '../../formats/printing.js';
import { pathOf, writingOf } from '../../formats/settings.js';
import { hasSeveralTopics } from '../../ingest/sources/list.js';
import { newestSchema } from '../../sink/schema/versions.js';
import { type JobFlags, type PipelineLogs, requireStore, selectAllLogs } from '../selection.js';
import { foldersOf } from './folders.js';
import { sqlLines } from './sql.js';
import { yamlLines } from './yaml.js';
import { refuse } from '../usage.js';

const DIALECTS = ['yaml', 'hive', 'spark'] as const;
type Dialect = (typeof DIALECTS)[number];

/** Prints each selected topic's newest schema. One with none is passed over, if another has one. */
export async function printSchemas(
  path: string | undefined,
  as: string,
  options: JobFlags,
): Promise<void> {
  const dialect = DIALECTS.find((name) => name === as.toLowerCase());
  // In `--schema pipelines.yaml`, the flag has taken the config for its value.
  if (!dialect && path === undefined && existsSync(as)) return printSchemas(as, 'yaml', options);
  if (!dialect) refuse('--schema: expected yaml, hive or spark');

  const lacks: string[] = [];
  let printed = 0;
  for await (const logs of selectAllLogs(path, options)) {
    const { pipeline, access, partitions } = logs;
    const sink = requireStore(pipeline);
    const printer = await writingOf(sink).openPrinter?.();
    if (!printer) {
      const why = writingOf(sink).tables
        ? 'writes tables, which hold their own schemas; ask a query engine to DESCRIBE one'
        : `has no schema, since it writes ${sink.format}`;
      lacks.push(`pipeline "${pipeline.name}" ${why}`);
      continue;
    }
    for (const topic of topicsOf(partitions)) {
      const { columns } = printer;
      const version = columns ? { columns } : await newestSchema(access, topic);
      if (!version) {
        lacks.push(`${access.store.url} has no schema of topic ${topic} until a file is committed`);
        continue;
      }
      if (printed++ > 0) await print(dialect === 'yaml' ? '---' : '');
      await print(linesOf(logs, topic, version, printer, dialect).join('\n'));
    }
  }
  const fault = printed === 0 ? lacks.pop() : undefined;
  for (const lack of lacks) warn(lack);
  if (fault) throw new PenstockError('schema.absent', fault);
}

function linesOf(
  { pipeline, access }: PipelineLogs,
  topic: string,
  { number, columns }: { number?: number; columns: StructType },
  printer: SchemaPrinter,
  dialect: Dialect,
): string[] {
  const origin = number ? `schema version ${number}` : 'as declared';
  const title = `Pipeline ${pipeline.name}, topic ${topic}, ${origin}.`;
  if (dialect === 'yaml') return [`# ${title}`, ...yamlLines(columns, printer)];

  const isOneOfMany = hasSeveralTopics(pipeline.source);
  const path = pathOf(requireStore(pipeline), isOneOfMany);
  const folders = foldersOf(access.store.url, path, topic);
  const name = isOneOfMany ? `${pipeline.name}_${topic}` : pipeline.name;
  const shared =
    '-- Other topics have files here too, unless sink.path starts with {record:topic}.';
  return [
    `-- ${title}`,
    ...(isOneOfMany && !folders.namesTopic ? [shared] : []),
    ...sqlLines({ name, columns, folders }, printer, dialect),
  ];
}
