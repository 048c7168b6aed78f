// The values of one page, in any encoding, given out in the plain one.
import type { Encoding } from 'hyparquet';
import { deltaBinaryUnpack, deltaByteArray, deltaLengthByteArray } from 'hyparquet/src/delta.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { COPY_SLACK } from '../../../base/bytes/byte-writer.js';
import { Views } from '../../../base/bytes/views.js';
import { LENGTH_BYTES, PlainValues } from '../../columns/plain.js';
import type { Leaf } from './leaf.js';
import { MAX_BIT_WIDTH, RunReader } from './runs.js';

/** The most values that one call may take. */
export const WINDOW = 1024;

/** Appends the next values to `out`, or passes over them. */
export type PageValues = (count: number, out: PlainValues | undefined) => void;

const indexes = new Int32Array(WINDOW);

export class DictionaryPage {
  readonly views: Views;
  /** Where each value begins, and where the last ends. */
  readonly starts: Int32Array;
  readonly longest: number = 0;
  /** Set if it has one value. */
  readonly only: Uint8Array | undefined;

  constructor(bytes: Buffer, count: number, width: number) {
    const exact = new Views(bytes);
    // With room after it, the last value is copied as fast as the others.
    this.views = new Views(Buffer.concat([bytes], bytes.length + COPY_SLACK));
    if (count > bytes.length) throw cutShort();
    this.starts = new Int32Array(count + 1);
    for (let index = 0, at = 0; index < count; index++) {
      const end = endOf(exact, at, 1, width);
      this.longest = Math.max(this.longest, end - at);
      this.starts[index + 1] = at = end;
    }
    this.only = count === 1 ? bytes.subarray(0, this.longest) : undefined;
  }
}

const BOOLEANS = new DictionaryPage(Buffer.of(0, 1), 2, 1);

/** Undefined for an encoding that it does not know. The page has at most `cells` values. */
export function pageValues(
  bytes: Buffer,
  encoding: Encoding,
  cells: number,
  { element, width }: Leaf,
  dictionary: DictionaryPage | undefined,
): PageValues | undefined {
  if (bytes.length === 0) return plain(bytes, width);
  if (element.type === 'BOOLEAN') {
    if (encoding === 'PLAIN') return indexed(new RunReader(bytes, 1, true), BOOLEANS);
    if (encoding === 'RLE') return indexed(new RunReader(bytes.subarray(4), 1), BOOLEANS);
  }
  switch (encoding) {
    case 'PLAIN':
      return plain(bytes, width);
    case 'PLAIN_DICTIONARY':
    case 'RLE_DICTIONARY':
      if (!dictionary) throw new Error('a page has no dictionary');
      if (bytes[0]! > MAX_BIT_WIDTH) return undefined;
      return indexed(new RunReader(bytes.subarray(1), bytes[0]!), dictionary);
    case 'BYTE_STREAM_SPLIT':
      return plain(joinStreams(bytes, width), width);
    case 'DELTA_BINARY_PACKED':
    case 'DELTA_LENGTH_BYTE_ARRAY':
    case 'DELTA_BYTE_ARRAY':
      return plain(undoDeltas(bytes, encoding, cells, width), width);
    default:
      return undefined;
  }
}

function plain(bytes: Buffer, width: number): PageValues {
  const views = new Views(bytes);
  let at = 0;
  return (count, out) => {
    const end = endOf(views, at, count, width);
    out?.append(views, at, end);
    at = end;
  };
}

function indexed(runs: RunReader, { views, starts }: DictionaryPage): PageValues {
  return (count, out) => {
    runs.read(indexes, count);
    for (let i = 0; out && i < count; i++) {
      const index = indexes[i]!;
      if (index >>> 0 >= starts.length - 1) throw new Error('an index is outside its dictionary');
      out.append(views, starts[index]!, starts[index + 1]!);
    }
  };
}

function endOf({ words, length }: Views, start: number, count: number, width: number): number {
  let end = start + count * width;
  if (width === 0) for (let i = 0; i < count; i++) end += LENGTH_BYTES + words.getUint32(end, true);
  if (end > length) throw cutShort();
  return end;
}

function joinStreams(bytes: Buffer, width: number): Buffer {
  const count = bytes.length / width;
  if (!Number.isInteger(count)) throw cutShort();
  const joined = Buffer.allocUnsafe(bytes.length);
  for (let stream = 0, from = 0; stream < width; stream++) {
    for (let to = stream; to < joined.length; to += width) joined[to] = bytes[from++]!;
  }
  return joined;
}

function undoDeltas(bytes: Buffer, encoding: Encoding, cells: number, width: number): Buffer {
  // The decoders would follow a damaged length out of the page, were it part of a larger buffer.
  const input = { view: new DataView(new Uint8Array(bytes).buffer), offset: 0 };
  const [, , count] = [readVarInt(input), readVarInt(input), readVarInt(input)];
  if (count >>> 0 > cells) throw new Error('a page has more values than cells');
  input.offset = 0;
  if (count === 0) return bytes.subarray(0, 0);
  if (encoding === 'DELTA_BINARY_PACKED') {
    const numbers = width === 4 ? new Int32Array(count) : new BigInt64Array(count);
    deltaBinaryUnpack(input, count, numbers);
    return Buffer.from(numbers.buffer);
  }
  const arrays = new Array<Uint8Array>(count);
  (encoding === 'DELTA_BYTE_ARRAY' ? deltaByteArray : deltaLengthByteArray)(input, count, arrays);
  const values = new PlainValues();
  for (const array of arrays) {
    if (width === 0) values.int32(array.length);
    values.copy(array);
  }
  return values.view();
}

function cutShort(): Error {
  return new Error('a page ends within its values');
}
