import { MiB } from '../../base/units.js';
import { type Grouping, inputFormat, outputFormat } from '../format.js';
import { csvInputSettings, csvOutputSettings, type CsvOutputSettings } from './settings.js';

function groupingOf(csv: CsvOutputSettings): Grouping {
  return {
    declared: undefined,
    isClosed: false,
    isText: true,
    groupBytes: 2 * MiB,
    openBuilder: async (context) => (await import('./builder.js')).csvBuilder(csv, context),
  };
}

export const input = inputFormat({
  name: 'csv',
  settings: { csv: csvInputSettings.optional().describe('How `decode: csv` reads values.') },
  needsSection: true,
  reading: ({ csv }) => ({
    delimiter: csv?.quoting ? csv.delimiter : undefined,
    extension: '.csv',
    declared: csv,
    readsTimes: true,
    open: async ({ openTimes }) => ({
      decoder: new (await import('./decoder.js')).CsvDecoder(csv!, await openTimes()),
    }),
  }),
});

export const output = outputFormat({
  name: 'csv',
  settings: { csv: csvOutputSettings.prefault({}).describe('How `format: csv` writes rows.') },
  given: ({ csv }) => csv.columns && 'csv',
  writing: ({ csv }) => ({
    extension: '.csv',
    hasHeader: true,
    declared: csv,
    ...(!csv.columns && { grouping: groupingOf(csv) }),
    openPrinter: async () => (await import('./printing.js')).csvPrinter(csv),
    async open() {
      const { declaredEncoder, InferringEncoder } = await import('./encoder.js');
      return csv.columns ? declaredEncoder(csv, csv.columns) : new InferringEncoder(csv);
    },
  }),
});
