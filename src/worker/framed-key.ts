import { ByteWriter } from '../base/bytes/byte-writer.js';
import { PenstockError } from '../base/errors.js';
import { isRecordError, KEPT_BUFFER_BYTES } from '../base/record-limits.js';
import { typeAt, type ColumnType, type SourceSchema } from '../formats/columns/types.js';
import type { Decoder } from '../formats/decoder.js';
import { registeredKeys } from '../formats/registry/keys.js';
import { isFramed } from '../formats/registry/schemas.js';
import type { RegistrySettings } from '../formats/registry/settings.js';

/** The key of the record in hand, if it has a Schema Registry's header. */
export class FramedKey {
  /** Its JSON. */
  readonly text = new ByteWriter();
  /** Set if it was decoded. */
  type: ColumnType | undefined;
  /** Why it was not. That is no fault yet: a small binary number starts like a header. */
  flaw: PenstockError | undefined;
  private readonly decoder: Decoder;
  private isRefused = false;

  constructor(registry: RegistrySettings) {
    this.decoder = registeredKeys(registry);
  }

  /** After a promise, the key is to be offered again. */
  read(key: Buffer | null): Promise<void> | undefined {
    if (this.isRefused) return void (this.isRefused = false);
    this.type = this.flaw = undefined;
    if (!key || !isFramed(key, 0, key.length)) return undefined;
    this.text.reset(KEPT_BUFFER_BYTES);
    try {
      const decoded = this.decoder.decode(key, 0, key.length, this.text);
      if (decoded instanceof Promise) return decoded.catch(this.noteRefusal);
      this.type = (decoded as SourceSchema).type;
    } catch (error) {
      this.noteFlaw(error);
    }
    return undefined;
  }

  /** The column that suits a part of it. */
  typeAt(steps: readonly (string | number)[]): ColumnType | undefined {
    const type = typeAt(this.type, steps);
    return type?.kind === 'json' ? undefined : type;
  }

  flawFor(field: string): PenstockError {
    const { code, message } = this.flaw!;
    return new PenstockError(code, `${field} needs a key that can be decoded: ${message}`);
  }

  private noteFlaw(error: unknown): void {
    if (!isRecordError(error)) throw error;
    this.flaw = error;
  }

  private readonly noteRefusal = (error: unknown): void => {
    this.noteFlaw(error);
    this.isRefused = true;
  };
}
