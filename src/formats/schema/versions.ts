// How one version of a schema relates to another.
import { elementOf, isScalar, memberOf, storedName } from '../columns/types.js';
import type { ColumnType, StructType } from '../columns/types.js';

/** What a version has that an older one lacks, each as its path and type. */
export interface SchemaChanges {
  added: string[];
  retyped: string[];
}

/** The stored type, with declared types in place of its own. */
export function overlay(stored: ColumnType | undefined, declared: ColumnType): ColumnType {
  if (stored?.kind !== declared.kind || isScalar(declared)) return declared;
  if (declared.kind !== 'struct') {
    return { ...declared, element: overlay(elementOf(stored), declared.element) };
  }
  const { fields, extra, reserved } = stored as StructType;
  // Readers ignore case, so a declared name also replaces its other spellings.
  const unplaced = new Map(declared.fields.map((field) => [field.name.toLowerCase(), field]));
  const placed = fields.map((field) => {
    const own = unplaced.get(field.name.toLowerCase());
    unplaced.delete(field.name.toLowerCase());
    return own ? { name: own.name, type: overlay(field.type, own.type) } : field;
  });
  const keepsExtra = placed.some((field) => field.name === extra && fields.includes(field));
  const all = [...placed, ...unplaced.values()];
  return { ...declared, fields: all, ...(keepsExtra && { extra }), ...(reserved && { reserved }) };
}

/** Gives each field its id in `earlier`, or else the next. Those that `fixed` lacks are tentative. */
export function numbered(
  columns: StructType,
  earlier: StructType,
  fixed: StructType,
  nextId: () => number,
): StructType {
  type Maybe = ColumnType | undefined;

  function number(type: ColumnType, earlier: Maybe, fixed: Maybe): ColumnType {
    const id = earlier?.id ?? nextId();
    const own = { ...type, id, isTentative: fixed ? undefined : true };
    const alike = earlier?.kind === type.kind ? earlier : undefined;
    if (own.kind === 'struct') return numberFields(own, alike, fixed);
    if (isScalar(own)) return own;
    if (own.kind === 'map') own.keyId = alike?.keyId ?? nextId();
    return { ...own, element: number(own.element, elementOf(alike), elementOf(fixed)) };
  }

  function numberFields<Type extends StructType>(struct: Type, earlier: Maybe, fixed: Maybe): Type {
    const fields = struct.fields.map(({ name, type }) => ({
      name,
      type: number(type, memberOf(earlier, name), memberOf(fixed, name)),
    }));
    return { ...struct, fields };
  }

  return numberFields(columns, earlier, fixed);
}

export function changesFrom(older: StructType, newer: StructType): SchemaChanges {
  const changes: SchemaChanges = { added: [], retyped: [] };
  function compare(old: ColumnType | undefined, type: ColumnType, path: string): void {
    const name = storedName(type);
    if (!old) changes.added.push(`${path}: ${name}`);
    else if (storedName(old) !== name)
      changes.retyped.push(`${path}: ${storedName(old)} to ${name}`);
    else if (type.kind === 'struct') compareFields(old, type, `${path}.`);
    else if (!isScalar(type)) compare(elementOf(old), type.element, `${path}[]`);
  }
  function compareFields(old: ColumnType, struct: StructType, prefix: string): void {
    for (const { name, type } of struct.fields) compare(memberOf(old, name), type, prefix + name);
  }
  compareFields(older, newer, '');
  return changes;
}

/** Whether every field of `part` is in `whole`, with the same type and id, and it lacks no required one. */
export function includes(whole: ColumnType | undefined, part: ColumnType): boolean {
  if (!whole || storedName(whole) !== storedName(part)) return false;
  if (whole.id !== part.id || whole.keyId !== part.keyId) return false;
  if (whole.isRequired && !part.isRequired) return false;
  if (part.kind !== 'struct') return isScalar(part) || includes(elementOf(whole), part.element);
  const { extra, fields } = whole as StructType;
  return (
    (part.extra === undefined || part.extra === extra) &&
    part.fields.every(({ name, type }) => includes(memberOf(whole, name), type)) &&
    fields.every(({ name, type }) => !type.isRequired || memberOf(part, name))
  );
}
