import { ColumnNames, MAX_COLUMNS } from './limits.js';
import type { ColumnType } from './types.js';

/** Gives the record types of one source's schema their columns. */
export class SourceStructs {
  private readonly enclosing = new Set<object>();
  private columnCount = 0;

  /** One that is inside itself, or that columns cannot express, is JSON text. */
  of<Field extends { name: string }>(
    record: { fields: Field[] },
    depth: number,
    typeOf: (field: Field) => ColumnType,
  ): ColumnType {
    const names = new ColumnNames();
    const canBeStruct =
      !this.enclosing.has(record) &&
      record.fields.length > 0 &&
      this.columnCount + record.fields.length <= MAX_COLUMNS &&
      record.fields.every(({ name }) => names.claim(name));
    if (depth > 0 && !canBeStruct) return { kind: 'json' };

    this.columnCount += record.fields.length;
    this.enclosing.add(record);
    const fields = record.fields.map((field) => ({ name: field.name, type: typeOf(field) }));
    this.enclosing.delete(record);
    return { kind: 'struct', fields };
  }
}
