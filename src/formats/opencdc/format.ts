import { inputFormat, outputFormat } from '../format.js';
import { openCdcInputSettings, openCdcOutputSettings } from './settings.js';

export const input = inputFormat({
  name: 'opencdc',
  settings: {
    opencdc: openCdcInputSettings.optional().describe('How `decode: opencdc` reads values.'),
  },
  reading: ({ opencdc = { wrap: false, parseRaw: false } }) => ({
    isEvent: true,
    hasChanges: !opencdc.wrap,
    wraps: opencdc.wrap,
    format: 'opencdc',
    open: async ({ json, provenance }) =>
      (await import('./reader.js')).openCdcReader(opencdc, json, provenance),
  }),
});

export const output = outputFormat({
  name: 'opencdc',
  settings: {
    opencdc: openCdcOutputSettings.optional().describe('How `format: opencdc` writes records.'),
  },
  writing: ({ opencdc }) => ({
    extension: '.jsonl',
    isJson: true,
    keepsHeaders: true,
    open: async (context) =>
      new (await import('./encoder.js')).OpenCdcEncoder(opencdc?.forConduit ?? false, context),
  }),
});
