import { errorMaker } from '../../base/errors.js';
import type { SourceSchema } from '../columns/types.js';
import type { Decoder } from '../decoder.js';
import { RegisteredDecoder } from './decoder.js';
import type { Compilers } from './schemas.js';
import type { RegistrySettings } from './settings.js';

const UNTYPED: SourceSchema = { type: { kind: 'json' } };

/** A key's schema need not be of the same kind as its value's. */
const COMPILERS: Compilers<Decoder> = {
  AVRO: async (texts) => new (await import('../avro/decoder.js')).AvroDecoder(texts, true),
  PROTOBUF: async (texts) => new (await import('../protobuf/framing.js')).IndexedDecoder(texts),
  JSON: () => ({ decode: (bytes, start, end, out) => (out.copy(bytes, start, end), UNTYPED) }),
};

export function registeredKeys(settings: RegistrySettings): Decoder {
  return new RegisteredDecoder(settings, COMPILERS, errorMaker('record.invalid-json'));
}
