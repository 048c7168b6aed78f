import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { PenstockError } from '../../base/errors.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { Decoded, Decoder } from '../decoder.js';
import { type Compilers, HEADER_BYTES, isFramed, RegisteredSchemas } from './schemas.js';
import type { RegistrySettings } from './settings.js';

/** Reads each value with the schema that wrote it, so versions can be mixed freely. */
export class RegisteredDecoder implements Decoder {
  private readonly schemas: RegisteredSchemas<Decoder>;

  constructor(
    settings: RegistrySettings,
    compilers: Compilers<Decoder>,
    private readonly invalid: (why: string) => PenstockError,
  ) {
    this.schemas = new RegisteredSchemas(settings, compilers);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded {
    if (!isFramed(bytes, start, end)) {
      throw this.invalid('it does not start with a zero byte and a schema id');
    }
    const id = bytes.readInt32BE(start + 1);
    const decoder = this.schemas.get(id);
    return decoder ? decoder.decode(bytes, start + HEADER_BYTES, end, out) : this.schemas.load(id);
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    if (!isFramed(bytes, start, end)) return false;
    const decoder = this.schemas.get(bytes.readInt32BE(start + 1));
    return decoder?.fill?.(bytes, start + HEADER_BYTES, end, table, tree) ?? false;
  }
}
