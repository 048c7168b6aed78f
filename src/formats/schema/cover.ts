import { ColumnNames, MAX_COLUMNS, MAX_STRUCT_FIELDS } from '../columns/limits.js';
import {
  fieldCount,
  isScalar,
  MAX_DECIMAL_DIGITS,
  memberOf,
  NO_COLUMNS,
  typeName,
} from '../columns/types.js';
import type { ColumnType, StructType } from '../columns/types.js';
import { promotionOf } from './promotion.js';
import { elementShape, keepsSource, KINDS, newShape, RowShape, Seen, type Shape } from './shape.js';

const EXTRA = '_extra';
const JSON_TYPE = { kind: 'json' } as const;

/**
 * Grows `fixed` until it has a place for every value of the shape. Its own types change only by a
 * source's promotion or a table's widening, and never where `declared` gives them.
 */
export function cover(fixed: StructType, shape: Shape, declared?: StructType): StructType {
  let room = MAX_COLUMNS - fieldCount(fixed);

  function grow(type: ColumnType, shape: Shape, declared: ColumnType | undefined): ColumnType {
    if (isScalar(type)) {
      return declared ? type : (promotionOf(type, shape.source) ?? widened(type, shape));
    }
    if (type.kind === 'struct') return growStruct(type, shape, declared);
    const element = type.kind === 'map' ? valuesOf(shape) : shape.element;
    if (!element) return type;
    const inside = declared?.kind === type.kind ? declared.element : undefined;
    return { ...type, element: grow(type.element, element, inside) };
  }

  function growStruct(
    struct: StructType,
    { members, seen }: Shape,
    declared?: ColumnType,
    maxFields = MAX_STRUCT_FIELDS,
  ): StructType {
    const names = new ColumnNames(struct.reserved);
    const fields = struct.fields.map(({ name, type }) => {
      const member = members?.get(name);
      names.claim(name);
      return { name, type: member ? grow(type, member, memberOf(declared, name)) : type };
    });
    let hasStray = (seen & (Seen.Stray | Seen.Map)) !== 0;
    for (const [name, member] of members ?? []) {
      if (name !== struct.extra && memberOf(struct, name)) continue;
      // Keys that keep changing in one object must not take the room of every other.
      const isFull = fields.length >= maxFields && !(member.seen & Seen.Named);
      if (room <= 0 || isFull || !names.allows(name)) {
        hasStray = true;
        continue;
      }
      room--;
      const type = infer(member);
      if (!type) room++;
      else if (names.claim(name)) fields.push({ name, type });
    }
    return hasStray ? withExtra({ ...struct, fields }) : { ...struct, fields };
  }

  /** Undefined if no value has told a type. */
  function infer(shape: Shape): ColumnType | undefined {
    const { seen, source } = shape;
    if (keepsSource(shape)) return source;
    const kinds = seen & KINDS;
    if (kinds === 0) return source && JSON_TYPE;
    if (kinds === Seen.Boolean) return { kind: 'boolean' };
    if (kinds === Seen.Number) return numberType(shape);
    if (kinds === Seen.Array) return containerOf('list', shape.element);
    if (kinds !== Seen.Object) {
      // As text, 7 and "7" are one value.
      const isText = kinds & Seen.String || kinds === (Seen.Boolean | Seen.Number);
      return isText ? { kind: 'string' } : JSON_TYPE;
    }

    const names = new ColumnNames();
    const members = [...(shape.members?.keys() ?? [])];
    const isStruct =
      seen & Seen.Struct || (members.length <= room && members.every((one) => names.claim(one)));
    if (seen & Seen.Map || !isStruct) return containerOf('map', valuesOf(shape));
    const struct = growStruct(NO_COLUMNS, shape);
    return struct.fields.length > 0 ? struct : undefined;
  }

  function containerOf(kind: 'list' | 'map', shape: Shape | undefined): ColumnType | undefined {
    const element = shape && infer(shape);
    return element && { kind, element };
  }

  return growStruct(fixed, shape, declared, Infinity);
}

function withExtra(struct: StructType): StructType {
  if (struct.extra !== undefined) return struct;
  let extra = EXTRA;
  while (struct.fields.some(({ name }) => name.toLowerCase() === extra)) extra = `_${extra}`;
  return { ...struct, extra, fields: [...struct.fields, { name: extra, type: JSON_TYPE }] };
}

/** The shape of all of an object's values together. */
function valuesOf(object: Shape): Shape {
  const map = newShape(Seen.Map);
  new RowShape().merge(object, map);
  return elementShape(map);
}

/** A column that nothing wider suits is closed to widening, so that its misfits are dead letters. */
function widened(type: ColumnType, shape: Shape): ColumnType {
  if (!type.mayWiden || !(shape.seen & Seen.Unexpected)) return type;
  const needed =
    type.kind === 'decimal'
      ? { seen: Seen.Fraction | Seen.BeyondDouble, scale: Math.max(shape.scale, type.scale) }
      : {};
  const wider = numberType({ ...shape, ...needed });
  const isWider = wider.kind !== 'json' && typeName(wider) !== typeName(type);
  return isWider ? wider : { ...type, mayWiden: false };
}

function numberType({ seen, integerDigits, scale }: Shape): ColumnType {
  if (!(seen & (Seen.Fraction | Seen.BeyondLong))) return { kind: 'long' };
  if (!(seen & Seen.BeyondDouble)) return { kind: 'double' };
  return integerDigits + scale <= MAX_DECIMAL_DIGITS
    ? { kind: 'decimal', precision: MAX_DECIMAL_DIGITS, scale }
    : JSON_TYPE;
}
