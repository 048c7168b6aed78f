// A bulk load's records are 27-byte CSV lines such as `007,Ken,2,00001234,40218377`: partition,
// name, action, sequence within the partition, and noise. The seed, the partition and the sequence
// decide the rest, so a checker needs no copy of the input. NumberedLine.java writes them.

export const LINE_LENGTH = 27;
export const MAX_PARTITIONS = 1000;
export const MAX_SEQUENCES = 100_000_000;

const NAMES = Buffer.from('KenAmyBobEveIanJoyLeoMiaNedPamRaySueTomUmaWeiZoe');
const COMMA = 0x2c;
const ZERO = 0x30;

/** What a load put into a topic. Record n is in partition n % partitions. */
export interface Loaded {
  seed: number;
  partitions: number;
  records: number;
}

export function recordsIn(partition: number, { partitions, records }: Loaded) {
  return Math.ceil((records - partition) / partitions);
}

export function numberedLine(seed: number, partition: number, sequence: number) {
  const hash = hashOf(seed, partition, sequence);
  const name = NAMES.toString('ascii', (hash & 15) * 3, (hash & 15) * 3 + 3);
  const padded = (value: number, width: number) => String(value).padStart(width, '0');
  const action = (hash >>> 4) & 3;
  return [padded(partition, 3), name, action, padded(sequence, 8), padded(hash >>> 6, 8)].join();
}

export const partitionAt = (bytes: Uint8Array, line: number) => readDigits(bytes, line, 3);
export const sequenceAt = (bytes: Uint8Array, line: number) => readDigits(bytes, line + 10, 8);

/** Whether the bytes at `line` equal `numberedLine(seed, partition, sequence)`, allocating nothing. */
export function isIntact(
  bytes: Uint8Array,
  line: number,
  seed: number,
  partition: number,
  sequence: number,
) {
  const hash = hashOf(seed, partition, sequence);
  const name = (hash & 15) * 3;
  return (
    bytes[line + 3] === COMMA &&
    bytes[line + 4] === NAMES[name] &&
    bytes[line + 5] === NAMES[name + 1] &&
    bytes[line + 6] === NAMES[name + 2] &&
    bytes[line + 7] === COMMA &&
    bytes[line + 8] === ZERO + ((hash >>> 4) & 3) &&
    bytes[line + 9] === COMMA &&
    bytes[line + 18] === COMMA &&
    readDigits(bytes, line + 19, 8) === hash >>> 6
  );
}

function hashOf(seed: number, partition: number, sequence: number) {
  return mix(mix(Math.imul(seed, 1000) + partition) + sequence);
}

/** MurmurHash3's finalizer. */
function mix(value: number) {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return value ^ (value >>> 16);
}

/** Gives -1 unless every byte is a digit. */
function readDigits(bytes: Uint8Array, start: number, count: number) {
  let value = 0;
  for (let at = start; at < start + count; at++) {
    const digit = bytes[at]! - ZERO;
    if (!(digit >= 0 && digit <= 9)) return -1;
    value = value * 10 + digit;
  }
  return value;
}
