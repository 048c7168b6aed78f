import { MINUTE } from '../../base/units.js';
import type { StructType } from '../columns/types.js';
import { type Grouping, outputFormat } from '../format.js';
import { groupingOf } from '../parquet/format.js';
import { parquetSettings } from '../parquet/settings.js';
import { checkDeclared } from './new-table.js';
import { tableNaming } from './names.js';
import { tableSettings, tableSettingsOf } from './settings.js';
import { storable } from './types.js';

const { schema, undeclared, rowGroupSize } = parquetSettings.shape;

export const output = outputFormat({
  name: 'iceberg',
  title: 'Iceberg',
  settings: {
    schema,
    undeclared,
    rowGroupSize,
    table: tableSettings.optional().describe('The Iceberg table, and its catalog.'),
  },
  given: ({ table }) => table && 'table',
  compressions: ['zstd', 'snappy', 'none', 'gzip'],
  writing(settings) {
    const table = tableSettingsOf(settings);
    const naming = tableNaming(table, Reflect.get(settings, 'path') as string | undefined);
    const asFiles = groupingOf(settings);
    const grouping: Grouping = {
      ...asFiles,
      declared: asFiles.declared && (storable(asFiles.declared) as StructType),
      openBuilder: async (context) => (await import('./builder.js')).openBuilder(grouping, context),
      openRewriter: async (context) =>
        (await import('./rewrite-job.js')).openRewriter(grouping, context),
    };
    return {
      extension: '.parquet',
      checkpointMs: MINUTE,
      declared: settings.schema,
      readsTimes: true,
      previewNote: "a table's rows as JSON",
      grouping,
      connection: table.catalog,
      tables: {
        ...naming,
        template(severalTopics, hasChanges) {
          checkDeclared(asFiles, table.partitionBy, table.key);
          return naming.template(severalTopics, hasChanges);
        },
      },
      open: async ({ openTimes, retyped, changeOf }) => {
        const { TableGatherer } = await import('./gatherer.js');
        const keying = { key: table.key, changeOf };
        return new TableGatherer(grouping, await openTimes(), retyped, keying, table.partitionBy);
      },
    };
  },
});
