import { MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { SourceStructs } from '../columns/source-structs.js';
import type { ColumnType } from '../columns/types.js';

/** How a value lies on the wire: the low three bits of its tag. */
export const Wire = { Varint: 0, Fixed64: 1, Sized: 2, Group: 3, GroupEnd: 4, Fixed32: 5 } as const;

const INT: ColumnType = { kind: 'int' };
const LONG: ColumnType = { kind: 'long' };
/** Spark, Hive and Iceberg have no unsigned integers. */
const UNSIGNED_LONG: ColumnType = { kind: 'decimal', precision: 20, scale: 0 };
/** In seconds, of which the specification allows 10,000 years. */
const DURATION: ColumnType = { kind: 'decimal', precision: 21, scale: 9 };

export const SCALARS = {
  bool: { wire: Wire.Varint, column: { kind: 'boolean' } },
  int32: { wire: Wire.Varint, column: INT },
  sint32: { wire: Wire.Varint, column: INT },
  sfixed32: { wire: Wire.Fixed32, column: INT },
  uint32: { wire: Wire.Varint, column: LONG },
  fixed32: { wire: Wire.Fixed32, column: LONG },
  int64: { wire: Wire.Varint, column: LONG },
  sint64: { wire: Wire.Varint, column: LONG },
  sfixed64: { wire: Wire.Fixed64, column: LONG },
  uint64: { wire: Wire.Varint, column: UNSIGNED_LONG },
  fixed64: { wire: Wire.Fixed64, column: UNSIGNED_LONG },
  float: { wire: Wire.Fixed32, column: { kind: 'float' } },
  double: { wire: Wire.Fixed64, column: { kind: 'double' } },
  string: { wire: Wire.Sized, column: { kind: 'string' } },
  bytes: { wire: Wire.Sized, column: { kind: 'binary' } },
} satisfies Record<string, { wire: number; column: ColumnType }>;

export type ScalarKind = keyof typeof SCALARS;

export interface ProtoEnum {
  kind: 'enum';
  names: Map<number, string>;
}

/** It has cycles if it is recursive. */
export interface ProtoMessage {
  kind: 'message';
  name: string;
  /** What stands for it: an object, its only field, the one of its fields that is set, or a time. */
  form: 'object' | 'wrapper' | 'choice' | 'timestamp' | 'duration';
  fields: ProtoField[];
}

export type ProtoType = { kind: ScalarKind } | ProtoEnum | ProtoMessage;

export interface ProtoField {
  name: string;
  number: number;
  /** A map's is its entry, with the key and the value. */
  type: ProtoType;
  /** Where it is absent, an `optional` field is null and an `implicit` one has its type's zero. */
  rule: 'optional' | 'implicit' | 'list' | 'map';
  /** The place in the message of the first field of its `oneof`, or else its own. */
  choice: number;
}

/** How `google.protobuf.Timestamp` is read. */
export interface Times {
  cutsNanos: boolean;
  /** Of its column. */
  hasNanos: boolean;
}

export function wireOf({ kind }: ProtoType): number {
  if (kind === 'message') return Wire.Sized;
  return kind === 'enum' ? Wire.Varint : SCALARS[kind].wire;
}

/** The column type of a message's values. Whatever columns cannot express is JSON text. */
export function columnTypeOf(root: ProtoMessage, times: Times): ColumnType {
  const structs = new SourceStructs();

  function fieldType({ type, rule }: ProtoField, depth: number): ColumnType {
    if (depth >= MAX_COLUMN_DEPTH) return { kind: 'json' };
    if (rule === 'list') return { kind: 'list', element: typeOf(type, depth + 1) };
    if (rule !== 'map') return typeOf(type, depth);
    return { kind: 'map', element: typeOf((type as ProtoMessage).fields[1]!.type, depth + 1) };
  }

  function typeOf(type: ProtoType, depth: number): ColumnType {
    if (depth >= MAX_COLUMN_DEPTH) return { kind: 'json' };
    if (type.kind === 'enum') return { kind: 'string' };
    if (type.kind !== 'message') return { ...SCALARS[type.kind].column };
    switch (type.form) {
      case 'object':
        return structs.of(type, depth, (field) => fieldType(field, depth + 1));
      case 'timestamp':
        return { kind: 'timestamp', local: false, nanos: times.hasNanos };
      case 'duration':
        return { ...DURATION };
      default:
        return wrappedField(type) ? fieldType(type.fields[0]!, depth) : { kind: 'json' };
    }
  }

  return typeOf(root, 0);
}

/** Of `Int64Value` and its like. */
export function wrappedField({ form, fields }: ProtoMessage): ProtoField | undefined {
  return form === 'wrapper' && fields[0]!.rule === 'implicit' ? fields[0] : undefined;
}
