import { PenstockError } from '../../base/errors.js';
import type { AvroSettings } from '../avro/settings.js';
import { inputFormat } from '../format.js';
import { registryOf } from '../registry/settings.js';
import { debeziumSettings } from './settings.js';

const NEEDS_REGISTRY = 'changes in Avro need `avro.registry`, not `avro.schema`';

export const input = inputFormat({
  name: 'debezium',
  settings: {
    debezium: debeziumSettings.optional().describe('How `decode: debezium` reads values.'),
  },
  borrows: 'avro',
  reading(settings) {
    const avro = Reflect.get(settings, 'avro') as AvroSettings | undefined;
    const registry = registryOf(avro);
    return {
      isBinary: true,
      isEvent: true,
      hasChanges: true,
      format: 'opencdc',
      registry,
      load: () =>
        avro && !registry
          ? Promise.reject(new PenstockError('config.combination', NEEDS_REGISTRY))
          : Promise.resolve(),
      async open({ json, sink }) {
        const { DebeziumUnpacker } = await import('./unpacker.js');
        const own = settings.debezium ?? debeziumSettings.parse({});
        return new DebeziumUnpacker(json, own, registry, sink).reader();
      },
    };
  },
});
