import type { RecordSettings } from '../settings.js';
import type { Decoder } from './decoder.js';

/** Raw and JSON values need no decoder: they are read where they lie, and only if needed. */
export async function openDecoder({ csv, avro }: RecordSettings): Promise<Decoder | undefined> {
  if (csv) return new (await import('./csv.js')).CsvDecoder(csv);
  if (avro) return new (await import('./avro.js')).AvroDecoder(avro);
  return undefined;
}
