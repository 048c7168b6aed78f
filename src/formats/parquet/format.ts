import { GiB, MINUTE } from '../../base/units.js';
import { type Grouping, outputFormat } from '../format.js';
import { parquetSettings, type ParquetSettings } from './settings.js';

const EXTENSION = '.parquet';
/** A row group is held in one buffer, which has a limit of 32 bits. */
const MAX_ROW_GROUP_BYTES = GiB;

export function groupingOf(settings: ParquetSettings): Grouping {
  const { schema, undeclared, rowGroupSize, timestamps } = settings;
  const grouping: Grouping = {
    declared: schema && { kind: 'struct', fields: schema },
    isClosed: schema !== undefined && undeclared === 'dead-letter',
    groupBytes: Math.min(rowGroupSize, MAX_ROW_GROUP_BYTES),
    openBuilder: async (context) =>
      (await import('./builder.js')).openBuilder(grouping, timestamps === 'int96', context),
  };
  return grouping;
}

export const output = outputFormat({
  name: 'parquet',
  title: 'Parquet',
  settings: parquetSettings.shape,
  given: ({ schema, timestamps }) => (schema && 'schema') ?? (timestamps && 'timestamps'),
  compressions: ['snappy', 'none', 'gzip', 'zstd'],
  binaryFiles: {
    extension: EXTENSION,
    async *lines(name, bytes) {
      yield* (await import('./read/file-lines.js')).fileLines(name, bytes);
    },
    // A sink has loaded that module at its start, and a later import could fail for good.
    openShapeReader: async () => (await import('./builder.js')).footerShape,
  },
  writing(settings) {
    const grouping = groupingOf(settings);
    return {
      extension: EXTENSION,
      checkpointMs: 10 * MINUTE,
      declared: settings.schema,
      readsTimes: settings.schema !== undefined,
      previewNote: 'Parquet rows as JSON',
      grouping,
      openPrinter: async () =>
        (await import('./printing.js')).parquetPrinter(grouping, settings.timestamps === 'int96'),
      open: async ({ openTimes, retyped }) => {
        const { ColumnGatherer } = await import('../columns/gatherer.js');
        return new ColumnGatherer(grouping, await openTimes(), retyped);
      },
    };
  },
});
