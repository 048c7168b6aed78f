import { inputFormat } from '../format.js';
import { registryOf } from '../registry/settings.js';
import { avroSettings } from './settings.js';

export const input = inputFormat({
  name: 'avro',
  settings: { avro: avroSettings.optional().describe('Where `decode: avro` finds schemas.') },
  needsSection: true,
  connects: true,
  reading: ({ avro }) => ({
    isBinary: true,
    registry: registryOf(avro),
    load: async (files) =>
      avro?.schema === undefined
        ? undefined
        : (await import('./schema-file.js')).readSchemaFile(avro.schema, files),
    async open({ loaded }) {
      const { AvroDecoder, registeredAvro } = await import('./decoder.js');
      const registry = registryOf(avro);
      return {
        decoder: registry ? registeredAvro(registry) : new AvroDecoder([String(loaded)]),
      };
    },
  }),
});
