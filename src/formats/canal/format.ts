import { inputFormat } from '../format.js';

export const input = inputFormat({
  name: 'canal',
  settings: {},
  reading: () => ({
    isBinary: true,
    isEvent: true,
    hasChanges: true,
    format: 'opencdc',
    open: async ({ json }) => new (await import('./unpacker.js')).CanalUnpacker(json).reader(),
  }),
});
