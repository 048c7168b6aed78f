import { MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { elementOf, isScalar, memberOf, storedName, typeName } from '../columns/types.js';
import type { ColumnType, StructType, TimestampType } from '../columns/types.js';
import type { Declaration, Engine, SchemaPrinter, SqlType } from '../printing.js';
import type { Grouping } from '../format.js';

const SQL_NAMES = {
  string: 'STRING',
  json: 'STRING',
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  binary: 'BINARY',
  fixed: 'BINARY',
  uuid: 'BINARY',
};

/** A config refuses the first as a key, and merges mappings with the second. */
const RESERVED_KEYS = ['__proto__', '<<'];

export function parquetPrinter({ declared, isClosed }: Grouping, isInt96: boolean): SchemaPrinter {
  return {
    declare(columns, note) {
      const schema = declarationOf(columns, declared, (path) =>
        note(`${JSON.stringify(path)} cannot be declared, and keeps its stored type`),
      );
      const settings = new Map<string, Declaration>();
      if (schema && !isClosed) settings.set('undeclared', 'infer');
      return schema ? settings.set('schema', schema) : settings;
    },
    isPositional: false,
    storage: () => ({ name: 'PARQUET' }),
    typeOf(type, engine) {
      if (type.kind === 'decimal') return { name: typeName(type).toUpperCase() };
      if (type.kind === 'timestamp') return timestampOf(type, engine, isInt96);
      if (type.kind !== 'time') return { name: SQL_NAMES[type.kind] };
      return engine === 'hive'
        ? { name: 'BIGINT', note: 'counts microseconds since midnight' }
        : { name: undefined, note: 'Spark refuses a time of day, so declare it as string' };
    },
  };
}

function timestampOf({ local, nanos }: TimestampType, engine: Engine, isInt96: boolean): SqlType {
  if (engine === 'hive') {
    const note = 'needs sink.timestamps: int96 for Hive 2 and 3';
    return { name: 'TIMESTAMP', ...(!isInt96 && { note }) };
  }
  const name = local ? 'TIMESTAMP_NTZ' : 'TIMESTAMP';
  if (!nanos) return { name };
  return isInt96
    ? { name, note: 'is read to the microsecond' }
    : { name: undefined, note: 'Spark refuses nanoseconds, unless sink.timestamps is int96' };
}

/** What is left out keeps its stored type, as does a struct's `extra`, which is no field of a record. */
function declarationOf(
  columns: StructType,
  declared: StructType | undefined,
  leaveOut: (path: string) => void,
): Declaration | undefined {
  type Maybe = ColumnType | undefined;

  function write(type: ColumnType, own: Maybe, path: string[]): Declaration | undefined {
    if (isScalar(type)) {
      // The unit of a timestamp's numbers changes without a new version.
      const now = own && storedName(own) === storedName(type) ? own : type;
      return now.kind === 'timestamp' && now.nanos ? storedName(now) : typeName(now);
    }
    if (path.length >= MAX_COLUMN_DEPTH) return void leaveOut(path.join('.'));
    if (type.kind !== 'struct') {
      const element = write(type.element, elementOf(own), [...path, '*']);
      return element && (type.kind === 'list' ? [element] : new Map([['*', element]]));
    }
    const fields = new Map<string, Declaration>();
    for (const { name, type: inner } of type.fields.filter(({ name }) => name !== type.extra)) {
      const field = RESERVED_KEYS.includes(name)
        ? void leaveOut([...path, name].join('.'))
        : write(inner, memberOf(own, name), [...path, name]);
      if (field) fields.set(name, field);
    }
    const readsAsMap = path.length > 0 && fields.size === 1 && fields.has('*');
    if (readsAsMap) return void leaveOut([...path, '*'].join('.'));
    return fields.size > 0 ? fields : undefined;
  }

  return write(columns, declared, []);
}
