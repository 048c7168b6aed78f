import * as avro from './avro/format.js';
import * as canal from './canal/format.js';
import * as csv from './csv/format.js';
import * as debezium from './debezium/format.js';
import * as envelope from './envelope/format.js';
import * as iceberg from './iceberg/format.js';
import * as jsonl from './jsonl/format.js';
import * as lines from './lines/format.js';
import * as opencdc from './opencdc/format.js';
import * as parquet from './parquet/format.js';
import * as protobuf from './protobuf/format.js';

/**
 * Each exports an `input`, an `output` or both. The first is the default. The order is that of the
 * reference, and goes into config hashes, so a new format comes last.
 */
export const FORMATS = [
  lines,
  jsonl,
  csv,
  avro,
  parquet,
  envelope,
  opencdc,
  iceberg,
  debezium,
  canal,
  protobuf,
];
