import type { AvroSettings } from '../avro/settings.js';
import { inputFormat } from '../format.js';
import { debeziumSettings } from './settings.js';

export const input = inputFormat({
  name: 'debezium',
  settings: {
    debezium: debeziumSettings.optional().describe('How `decode: debezium` reads values.'),
  },
  borrows: 'avro',
  reading: (settings) => ({
    isBinary: true,
    isEvent: true,
    hasChanges: true,
    format: 'opencdc',
    async open({ json, sink }) {
      const { DebeziumUnpacker } = await import('./unpacker.js');
      const avro = Reflect.get(settings, 'avro') as AvroSettings | undefined;
      const own = settings.debezium ?? debeziumSettings.parse({});
      return new DebeziumUnpacker(json, own, avro, sink).reader();
    },
  }),
});
