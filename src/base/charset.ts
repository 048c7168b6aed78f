import { isAscii } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { z } from 'zod';
import { PenstockError, unlessThrown } from './errors.js';

/** In these, bytes below 128 need not be ASCII. */
const UNLIKE_ASCII = /^(utf-16|iso-2022)/;

export const charsetSetting = z
  .string()
  .refine(
    (name) => unlessThrown(() => new TextDecoder(name)),
    'expected an encoding such as gbk or windows-1252',
  );

/** An encoding's standard name. */
export function unlessUtf8(name: string | undefined): string | undefined {
  const encoding = name === undefined ? name : new TextDecoder(name).encoding;
  return encoding === 'utf-8' ? undefined : encoding;
}

/** Decodes text as the Encoding Standard says. */
export class Charset {
  private decoder: TextDecoder | undefined;
  private readonly isLikeAscii: boolean;

  constructor(private readonly name: string) {
    this.isLikeAscii = !UNLIKE_ASCII.test(name);
  }

  /** Throws `record.invalid-text`. */
  decode(bytes: Uint8Array): string {
    try {
      return decodeWhole((this.decoder ??= decoderOf(this.name, true)), bytes);
    } catch (cause) {
      this.decoder = undefined;
      const message = `The value is not ${this.name} text. Check \`charset\``;
      throw new PenstockError('record.invalid-text', message, { cause });
    }
  }

  /** With U+FFFD for bad bytes, and so only for searching. */
  decodeRoughly(bytes: Uint8Array): string {
    return decodeWhole(decoderOf(this.name, false), bytes);
  }

  /** Undefined if the bytes would be the same. */
  toUtf8(bytes: Uint8Array): Buffer | undefined {
    return this.isLikeAscii && isAscii(bytes) ? undefined : Buffer.from(this.decode(bytes));
  }
}

/** The standard reads GBK as its superset. Node's own GBK makes private characters of bad bytes. */
function decoderOf(name: string, fatal: boolean): TextDecoder {
  const { encoding } = new TextDecoder(name);
  return new TextDecoder(encoding === 'gbk' ? 'gb18030' : encoding, { fatal });
}

/** Unless it streams, Node takes windows-1252 for Latin-1, which has no € and no curly quotes. */
function decodeWhole(decoder: TextDecoder, bytes: Uint8Array): string {
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
