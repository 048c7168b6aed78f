import type { JsonDocument } from '../../base/json/document.js';
import { type JsonName, jsonName, type JsonNode, Kind } from '../../base/json/view.js';
import type { ColumnType, SourceSchema } from '../columns/types.js';
import { excerpt } from '../columns/values.js';
import { invalidChange } from './origin.js';

/** Gives a value that is not null the form that its type has in JSON, or undefined if it is none. */
export type Convert = (json: JsonDocument, node: JsonNode) => JsonNode | undefined;

export interface Conversion {
  type: ColumnType;
  convert?: Convert | undefined;
  /** What a value must be, for messages. */
  wanted?: string;
}

export interface PlannedField extends Conversion {
  name: string;
}

/** The types of a source's rows, and how their values are read. */
export class RowPlan implements SourceSchema {
  readonly type: ColumnType;
  private readonly converted: { field: PlannedField; member: JsonName }[];

  constructor(readonly fields: PlannedField[]) {
    this.type = { kind: 'struct', fields: fields.map(({ name, type }) => ({ name, type })) };
    this.converted = fields.flatMap((field, lastIndex) =>
      field.convert ? [{ field, member: Object.assign(jsonName(field.name), { lastIndex }) }] : [],
    );
  }

  /** Anything but an object stays as it is. */
  apply(json: JsonDocument, object: JsonNode): JsonNode {
    if (!json.isObject(object)) return object;
    const count = json.count(object);
    let row = object;
    let mark = json.open();
    let last = -1;
    for (const { field, member } of this.converted) {
      let index = member.lastIndex;
      if (index >= count || !json.equals(json.nameAt(object, index), member)) {
        if ((index = json.lastIndexOf(object, member, count)) < 0) continue;
        member.lastIndex = index;
      }
      const value = json.valueAt(object, index);
      if (json.kind(value) === Kind.Null) continue;
      const result = field.convert!(json, value);
      if (result === undefined) {
        const text = JSON.stringify(excerpt(json.text(value)));
        const { name, wanted } = field;
        throw invalidChange(`the column "${excerpt(name)}" is ${text}, and must be ${wanted}`);
      }
      // A patch takes its changes in order.
      if (index <= last) [row, mark] = [json.patch(mark, row), json.open()];
      json.pushChange((last = index), json.nameAt(object, index), result);
    }
    return json.patch(mark, row);
  }
}
