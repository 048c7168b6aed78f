import { errorMaker } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { readInt64 } from '../batches/layout.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';

/** Stands for null, and for a number that is not given. */
export const NONE = -1;

export const protocolError = errorMaker('kafka.protocol', "The broker's reply is malformed: ");

export interface PartitionReply extends TopicPartition {
  errorCode: number;
}

/** Writes Kafka's primitive types, in the fixed-width encoding of its older request versions. */
export class WireWriter {
  private readonly output: ByteWriter;

  constructor(capacity = 256) {
    this.output = new ByteWriter(capacity);
  }

  int8(value: number): this {
    return this.int(value, 1);
  }

  int16(value: number): this {
    return this.int(value, 2);
  }

  int32(value: number): this {
    return this.int(value, 4);
  }

  int64(value: number | bigint): this {
    const { output } = this;
    output.length = output.reserve(8).writeBigInt64BE(BigInt(value), output.length);
    return this;
  }

  string(value: string | null): this {
    const bytes = Buffer.from(value ?? '');
    this.int16(value === null ? NONE : bytes.length).output.copy(bytes);
    return this;
  }

  bytes(value: Buffer): this {
    this.int32(value.length).output.copy(value);
    return this;
  }

  array<T>(items: readonly T[], writeItem: (item: T) => void): this {
    this.int32(items.length);
    items.forEach(writeItem);
    return this;
  }

  /** Keeps their order, so a topic whose partitions are apart is named several times. */
  partitions<T extends TopicPartition>(items: readonly T[], writeRest?: (item: T) => void): this {
    const runs: T[][] = [];
    for (const item of items) {
      if (runs.at(-1)?.[0]?.topic === item.topic) runs.at(-1)!.push(item);
      else runs.push([item]);
    }
    return this.array(runs, (run) =>
      this.string(run[0]!.topic).array(run, (item) => {
        this.int32(item.partition);
        writeRest?.(item);
      }),
    );
  }

  finish(): Buffer {
    return this.output.view();
  }

  private int(value: number, size: number): this {
    const { output } = this;
    output.length = output.reserve(size).writeIntBE(value, output.length, size);
    return this;
  }
}

/** Reads the same types, and throws `kafka.protocol` rather than pass the end. Null reads as empty. */
export class WireReader {
  private position = 0;

  constructor(private readonly input: Buffer) {}

  int16(): number {
    return this.input.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.input.readInt32BE(this.skip(4));
  }

  int64(): number {
    return readInt64(this.input, this.skip(8));
  }

  bigInt64(): bigint {
    return this.input.readBigInt64BE(this.skip(8));
  }

  string(): string {
    return this.take(this.int16()).toString();
  }

  /** A view, not a copy. */
  bytes(): Buffer {
    return this.take(this.int32());
  }

  /** Every item takes some bytes, so a false count fails as soon as they run out. */
  array<T>(readItem: () => T): T[] {
    const items: T[] = [];
    for (let left = sizeOf(this.int32()); left > 0; left--) items.push(readItem());
    return items;
  }

  /** The partitions of several topics. `readRest` reads what follows each one's error code. */
  partitions<Rest>(readRest: () => Rest): (PartitionReply & Rest)[] {
    const readTopic = (topic: string): (PartitionReply & Rest)[] =>
      this.array(() => ({
        topic,
        partition: this.int32(),
        errorCode: this.int16(),
        ...readRest(),
      }));
    return this.array(() => readTopic(this.string())).flat();
  }

  /** Returns where the skipped bytes start. */
  skip(count: number): number {
    const start = this.position;
    if (start + count > this.input.length) throw protocolError('it is cut short');
    this.position += count;
    return start;
  }

  expectEnd(): void {
    if (this.position !== this.input.length) throw protocolError('bytes follow its end');
  }

  private take(length: number): Buffer {
    return this.input.subarray(this.skip(sizeOf(length)), this.position);
  }
}

function sizeOf(length: number): number {
  if (length < -1) throw protocolError('a length is negative');
  return Math.max(length, 0);
}
