import { inputFormat } from '../format.js';
import { registryOf } from '../registry/settings.js';
import type { SchemaFiles } from './schema-files.js';
import { protobufSettings } from './settings.js';

export const input = inputFormat({
  name: 'protobuf',
  settings: {
    protobuf: protobufSettings.optional().describe('Where `decode: protobuf` finds schemas.'),
  },
  needsSection: true,
  connects: true,
  reading: ({ protobuf }) => ({
    isBinary: true,
    registry: registryOf(protobuf),
    shaping: { message: protobuf?.message, timestamps: protobuf?.timestamps },
    load: async (files) =>
      protobuf?.schema === undefined
        ? undefined
        : (await import('./schema-files.js')).readSchemaFiles(protobuf.schema, protobuf, files),
    async open({ loaded, sink }) {
      const cutsNanos = protobuf!.timestamps === 'us';
      // A table has no nanoseconds.
      const times = { cutsNanos, hasNanos: !cutsNanos && !sink.takesRows };
      const registry = registryOf(protobuf);
      const { fileDecoder, registeredProtobuf } = await import('./framing.js');
      return {
        decoder: registry
          ? registeredProtobuf(registry, times)
          : fileDecoder(loaded as SchemaFiles, times),
      };
    },
  }),
});
