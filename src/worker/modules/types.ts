import type { OpenCdcRecord } from '../../formats/opencdc/types.js';

/** A Kafka record, as a module sees it. It is the module's own copy, to change or to keep. */
export interface KafkaRecord<Value = unknown> {
  /** Parsed under `decode: json`, `csv` and `avro`, and a Buffer under `raw`. */
  value: Value;
  /** Text, or a Buffer if it is not UTF-8. `Buffer.from` gives the exact bytes of either. */
  key: string | Buffer | null;
  /** Like the key. Of a repeated name, the last. */
  headers: Record<string, string | Buffer>;
  /** In milliseconds; -1 if the record has none. */
  timestamp: number;
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
}

/** What is left out stays as it was. A string or a Buffer is the value's bytes; all else is JSON. */
export type OutputOf<Value = unknown> = Partial<KafkaRecord<Value>> & { value: Value };

/** `null` or `[]` drops the record. */
export type TransformResult<Value = unknown> = OutputOf<Value> | OutputOf<Value>[] | null;

/** A module's default export. */
export type Transform<Input = unknown, Output = unknown> = (
  record: KafkaRecord<Input>,
) => TransformResult<Output> | Promise<TransformResult<Output>>;

export type AnyRecord = OpenCdcRecord<unknown, unknown>;

/** A job's closures as one function. Null is a tombstone, which holds no record. */
export type Closures = (record: AnyRecord | null) => AnyRecord[] | Promise<AnyRecord[]>;

export const CLOSURES = Symbol.for('penstock.closures');

/** A job, as the workers see it. */
export interface HasClosures {
  readonly [CLOSURES]: Closures;
}
