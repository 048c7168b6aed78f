import { NO_VIEWS, viewsOf } from '../../base/bytes/views.js';
import { errorMaker } from '../../base/errors.js';
import { Wire, type ProtoField, type ProtoMessage, type ScalarKind } from './types.js';

/** As Google's parsers allow. Each level of groups is stepped over once more. */
const MAX_GROUP_DEPTH = 100;
const TWO_TO_32 = 2 ** 32;
const MAX_SMALL_NUMBER = 512;

export const invalidProtobuf = errorMaker('record.invalid-protobuf', 'not valid Protobuf: ');

/** Reads the wire format. Every length is checked against `end`, and 64 bits stay two halves. */
export class ProtoInput {
  bytes: Buffer = Buffer.alloc(0);
  views = NO_VIEWS;
  position = 0;
  /** Of the message, or of the packed list, that is being read. */
  end = 0;
  /** The upper 32 bits of the last number, whose lower ones were returned. */
  high = 0;

  open(bytes: Buffer, start: number, end: number): this {
    if (bytes !== this.bytes) this.views = viewsOf((this.bytes = bytes));
    this.position = start;
    this.end = end;
    return this;
  }

  /** Steps over `count` bytes, and returns where they start. */
  take(count: number): number {
    const { position } = this;
    if (count > this.end - position) throw endsEarly();
    this.position = position + count;
    return position;
  }

  varint(): number {
    const { position } = this;
    // Most tags and lengths take one byte.
    const first = position < this.end ? this.bytes[position]! : 0x80;
    if (first >= 0x80) return this.longerVarint();
    this.position = position + 1;
    this.high = 0;
    return first;
  }

  int32(): number {
    const low = this.varint();
    if (this.high !== low >> 31) throw tooWide();
    return low;
  }

  sint32(): number {
    const zigzag = this.varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  sint64(): number {
    const zigzag = this.varint();
    const { high } = this;
    const sign = -(zigzag & 1);
    this.high = (high >>> 1) ^ sign;
    return ((zigzag >>> 1) | (high << 31)) ^ sign;
  }

  fixed32(): number {
    return this.views.words.getInt32(this.take(4), true);
  }

  fixed64(): number {
    const at = this.take(8);
    this.high = this.views.words.getInt32(at + 4, true);
    return this.views.words.getInt32(at, true);
  }

  bool(): boolean {
    return (this.varint() | this.high) !== 0;
  }

  float(): number {
    return this.views.words.getFloat32(this.take(4), true);
  }

  double(): number {
    return this.views.words.getFloat64(this.take(8), true);
  }

  /** Reads an integer of any kind as 64 bits. */
  integer(kind: ScalarKind): number {
    let low: number;
    switch (kind) {
      case 'int64':
      case 'uint64':
        return this.varint();
      case 'sint64':
        return this.sint64();
      case 'fixed64':
      case 'sfixed64':
        return this.fixed64();
      case 'sint32':
        low = this.sint32();
        if (this.high !== 0) throw tooWide();
        break;
      case 'fixed32':
      case 'sfixed32':
        low = this.fixed32();
        break;
      case 'uint32':
        low = this.varint();
        // Some writers have no unsigned type, and extend its sign.
        if (this.high !== 0 && this.high !== low >> 31) throw tooWide();
        break;
      default:
        return this.int32();
    }
    this.high = kind === 'uint32' || kind === 'fixed32' ? 0 : low >> 31;
    return low;
  }

  /** The last number, rounded if it has over 53 bits. */
  withHigh(low: number): number {
    return this.high * TWO_TO_32 + (low >>> 0);
  }

  /** Reads a length, and returns where so many bytes end. */
  sizedEnd(): number {
    const length = this.varint();
    if (this.high !== 0 || length < 0 || length > this.end - this.position) throw endsEarly();
    return this.position + length;
  }

  /** The field's number is its upper 29 bits. */
  tag(): number {
    const tag = this.varint();
    if (this.high !== 0 || tag >>> 3 === 0) throw invalidProtobuf('a field has no valid number');
    return tag;
  }

  /** Steps over the value after a tag. Returns where it ends: for a group, before its last tag. */
  skip(tag: number, depth = 0): number {
    switch (tag & 7) {
      case Wire.Varint:
        this.varint();
        break;
      case Wire.Fixed64:
        this.take(8);
        break;
      case Wire.Sized:
        this.position = this.sizedEnd();
        break;
      case Wire.Fixed32:
        this.take(4);
        break;
      case Wire.Group:
        return this.skipGroup(tag, depth + 1);
      default:
        throw invalidProtobuf(`field ${tag >>> 3} starts with the wire type ${tag & 7}`);
    }
    return this.position;
  }

  private skipGroup(start: number, depth: number): number {
    if (depth > MAX_GROUP_DEPTH) throw invalidProtobuf(`groups nest over ${MAX_GROUP_DEPTH} deep`);
    for (;;) {
      const { position } = this;
      const tag = this.tag();
      if (tag === start - Wire.Group + Wire.GroupEnd) return position;
      this.skip(tag, depth);
    }
  }

  private longerVarint(): number {
    const { bytes, end } = this;
    let at = this.position;
    let low = 0;
    // The first four bytes hold 28 bits.
    for (let shift = 0; shift < 28 && at < end; shift += 7) {
      const byte = bytes[at++]!;
      low |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      this.position = at;
      this.high = 0;
      return low;
    }
    if (at >= end) throw endsEarly();
    let byte = bytes[at++]!;
    low |= byte << 28;
    let high = (byte & 0x7f) >> 4;
    for (let shift = 3; byte >= 0x80; shift += 7) {
      if (at >= end) throw endsEarly();
      if (shift > 31) throw invalidProtobuf('a number is longer than ten bytes');
      byte = bytes[at++]!;
      high |= (byte & 0x7f) << shift;
    }
    this.position = at;
    this.high = high;
    return low;
  }
}

const ZEROS = Buffer.alloc(16);
const zeros = new ProtoInput();

/** Zero bytes are the zero of every type: 0, false, the first of an enum, and all that is empty. */
export function zeroInput(): ProtoInput {
  return zeros.open(ZEROS, 0, ZEROS.length);
}

/** Google's parsers would skip the field, and it would be stored as a zero that nobody wrote. */
export function otherWire(message: ProtoMessage, { name, number }: ProtoField): Error {
  return invalidProtobuf(
    `field ${number} does not have the type of "${name}" in ${message.name}; another schema wrote it`,
  );
}

/** Google's parsers would keep the lower bits, which are another number. */
function tooWide(): Error {
  return invalidProtobuf('a number is too large for its 32-bit field; another schema wrote it');
}

function endsEarly(): Error {
  return invalidProtobuf('it ends inside a field');
}

/** Finds what belongs to a field's number. Most are small. */
export class ByNumber<Item> {
  private readonly small: (Item | undefined)[] = [];
  private readonly large = new Map<number, Item>();

  set(number: number, item: Item): void {
    if (number > MAX_SMALL_NUMBER) return void this.large.set(number, item);
    while (this.small.length <= number) this.small.push(undefined);
    this.small[number] = item;
  }

  get(number: number): Item | undefined {
    return number < this.small.length ? this.small[number] : this.large.get(number);
  }
}
