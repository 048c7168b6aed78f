import type { SchemaElement } from 'hyparquet';
import { decimalWidth, type ScalarType } from '../../columns/types.js';
import * as Physical from './physical.js';

/** How Parquet holds one of the column types. */
interface Storage {
  physical: Physical.PhysicalType;
  /** The older `converted_type` is given too, for the readers that know no other. */
  annotation?: Partial<SchemaElement>;
}

const PLAIN_STORAGE = {
  string: {
    physical: Physical.BYTE_ARRAY,
    annotation: { converted_type: 'UTF8', logical_type: { type: 'STRING' } },
  },
  json: {
    physical: Physical.BYTE_ARRAY,
    annotation: { converted_type: 'JSON', logical_type: { type: 'JSON' } },
  },
  binary: { physical: Physical.BYTE_ARRAY },
  uuid: {
    physical: Physical.UUID,
    annotation: { logical_type: { type: 'UUID' }, type_length: 16 },
  },
  boolean: { physical: Physical.BOOLEAN },
  int: { physical: Physical.INT32 },
  long: { physical: Physical.INT64 },
  float: { physical: Physical.FLOAT },
  double: { physical: Physical.DOUBLE },
  date: {
    physical: Physical.INT32,
    annotation: { converted_type: 'DATE', logical_type: { type: 'DATE' } },
  },
  time: {
    physical: Physical.INT64,
    annotation: {
      converted_type: 'TIME_MICROS',
      logical_type: { type: 'TIME', isAdjustedToUTC: false, unit: 'MICROS' },
    },
  },
} satisfies Record<string, Storage>;

export function storageOf(type: ScalarType, isInt96: boolean): Storage {
  if (type.kind === 'decimal') {
    // Hive reads decimals only as bytes of a fixed length.
    const { precision, scale } = type;
    const width = decimalWidth(type);
    const logical_type = { type: 'DECIMAL', precision, scale } as const;
    return {
      physical: Physical.fixedInteger(width),
      annotation: { converted_type: 'DECIMAL', logical_type, precision, scale, type_length: width },
    };
  }
  if (type.kind === 'fixed') {
    return { physical: Physical.fixedBytes(type.length), annotation: { type_length: type.length } };
  }
  if (type.kind !== 'timestamp') return PLAIN_STORAGE[type.kind];
  if (isInt96) return { physical: Physical.int96(type.nanos ? 1n : 1000n) };
  const unit = type.nanos ? 'NANOS' : 'MICROS';
  return {
    physical: Physical.INT64,
    annotation: {
      ...(!type.nanos && { converted_type: 'TIMESTAMP_MICROS' }),
      logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: !type.local, unit },
    },
  };
}
