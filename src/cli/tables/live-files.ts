import { counted, print } from '../../base/terminal.js';
import { currentSnapshot } from '../../formats/iceberg/metadata.js';
import { liveFiles } from '../../sink/targets/table/snapshot-files.js';
import { type JobFlags, requireStore, selectPipeline } from '../selection.js';
import { withTable } from './reader.js';
import { selectTable } from './select-table.js';
import { refuse } from '../usage.js';

interface LiveOptions extends JobFlags {
  table?: string;
  json?: boolean;
}

/** Lists the files of a table's current snapshot. */
export async function printLiveFiles(
  path: string | undefined,
  options: LiveOptions,
): Promise<void> {
  const { pipeline } = await selectPipeline(path, options);
  const name = await selectTable(pipeline, options.table);
  if (name === undefined) refuse(`--live: pipeline "${pipeline.name}" writes no tables`);
  const files = withTable(requireStore(pipeline), name, (table) =>
    liveFiles(table, currentSnapshot(table.metadata)),
  );
  const total = { files: 0, bytes: 0 };
  for await (const { content, records, size, path: url } of files) {
    if (total.files++ === 0 && !options.json)
      await print(row('CONTENT', 'RECORDS', 'BYTES', 'FILE'));
    total.bytes += size;
    await print(
      options.json
        ? JSON.stringify({ pipeline: pipeline.name, table: name, content, records, size, url })
        : row(content, String(records), String(size), url),
    );
  }
  if (!options.json)
    await print(`\n${counted(total.files, 'file')}, ${counted(total.bytes, 'byte')}`);
}

function row(content: string, records: string, bytes: string, url: string): string {
  return [content.padEnd(16), records.padStart(9), bytes.padStart(11), url].join('  ');
}
