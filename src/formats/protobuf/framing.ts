// Confluent's framing: after the schema's id come the indexes that find the message in its file.
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { isRecordError } from '../../base/record-limits.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { Decoded, Decoder } from '../decoder.js';
import { RegisteredDecoder } from '../registry/decoder.js';
import { HEADER_BYTES, isFramed } from '../registry/schemas.js';
import type { RegistrySettings } from '../registry/settings.js';
import { MessageDecoder } from './decoder.js';
import { invalidProtobuf, ProtoInput } from './input.js';
import { messageIn, type SchemaFiles } from './schema-files.js';
import { messagesIn, parseProto, ProtoSchema } from './schema.js';
import type { Times } from './types.js';
import type protobuf from 'protobufjs';

const EXACT: Times = { cutsNanos: false, hasNanos: true };

/** A message of a file, or the file itself. */
interface Place {
  type: protobuf.NamespaceBase;
  inner: Place[];
  decoder?: MessageDecoder | PenstockError;
}

const input = new ProtoInput();

function placeOf(type: protobuf.NamespaceBase): Place {
  return { type, inner: messagesIn(type).map(placeOf) };
}

/** Reads the values of one registered schema, from their indexes on. */
export class IndexedDecoder implements Decoder {
  private readonly schema: ProtoSchema;
  private readonly file: Place;

  /** @param texts The schema's, after those that it imports. */
  constructor(
    texts: string[],
    private readonly times = EXACT,
  ) {
    const files = texts.map((text, index) =>
      parseProto({ name: index < texts.length - 1 ? 'a reference' : 'its text', text }),
    );
    this.schema = new ProtoSchema(files);
    this.file = placeOf(files.at(-1)!.top);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded {
    return this.decoderAt(bytes, start, end).decode(bytes, input.position, end, out);
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    try {
      return this.decoderAt(bytes, start, end).fill(bytes, input.position, end, table, tree);
    } catch (error) {
      if (isRecordError(error)) return false;
      throw error;
    }
  }

  /** Leaves the input after the indexes. */
  private decoderAt(bytes: Buffer, start: number, end: number): MessageDecoder {
    let count = input.open(bytes, start, end).sint32();
    // No indexes stand for the first message.
    let place = count === 0 ? this.file.inner[0] : count > 0 ? this.file : undefined;
    for (; place && count > 0; count--) place = place.inner[input.sint32()];
    if (!place) throw invalidProtobuf('its indexes name no message of its schema');
    const decoder = (place.decoder ??= this.compile(place.type as protobuf.Type));
    if (decoder instanceof PenstockError) throw decoder;
    return decoder;
  }

  private compile(type: protobuf.Type): MessageDecoder | PenstockError {
    try {
      return new MessageDecoder(this.schema.messageOf(type), this.times);
    } catch (error) {
      const why = `the schema of ${type.fullName.slice(1)} cannot be used: ${messageOf(error)}`;
      return new PenstockError('record.unusable-schema', why);
    }
  }
}

export function registeredProtobuf(settings: RegistrySettings, times: Times): Decoder {
  const compilers = { PROTOBUF: (texts: string[]) => new IndexedDecoder(texts, times) };
  return new RegisteredDecoder(settings, compilers, invalidProtobuf);
}

/** No message starts with a zero byte, so a registry's header is told apart, and is skipped. */
export function fileDecoder({ texts, message }: SchemaFiles, times: Times): Decoder {
  const decoder = new MessageDecoder(messageIn(texts.map(parseProto), message), times);
  return {
    decode(bytes, start, end, out) {
      const body = bodyOf(bytes, start, end);
      if (body < 0)
        throw invalidProtobuf("it starts with a zero byte, and has no registry's header");
      return decoder.decode(bytes, body, end, out);
    },
    fill(bytes, start, end, table, tree) {
      const body = bodyOf(bytes, start, end);
      return body >= 0 && decoder.fill(bytes, body, end, table, tree);
    },
  };
}

/** Where the message starts, or -1. */
function bodyOf(bytes: Buffer, start: number, end: number): number {
  if (!isFramed(bytes, start, end)) return start;
  try {
    let count = input.open(bytes, start + HEADER_BYTES, end).sint32();
    for (; count > 0; count--) input.sint32();
    return count === 0 ? input.position : -1;
  } catch {
    return -1;
  }
}
