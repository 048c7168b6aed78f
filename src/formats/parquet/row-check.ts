import { PenstockError } from '../../base/errors.js';
import { Kind, type JsonNode, type JsonView } from '../../transform/json/view.js';
import { Fields, repeatedName } from '../columns/fields.js';
import { repeatedField, unknownField } from '../columns/row.js';
import type { Column, ColumnType, ScalarType } from '../columns/types.js';
import { describeType, excerpt, valueFits } from '../columns/values.js';

/** Throws a `record.*` error unless the value fits. */
export type Check = (json: JsonView, node: JsonNode) => void;

/** Holds rows to a declared schema. Fields that it lacks are refused unless `isOpen`. */
export function rowCheck(columns: Column[], isOpen: boolean): Check {
  function checkOf(type: ColumnType, path: string): Check {
    switch (type.kind) {
      case 'struct':
        return orNull(type, path, Kind.Object, membersCheck(type.fields, `${path}.`));
      case 'list':
        return orNull(type, path, Kind.Array, elementsCheck(checkOf(type.element, `${path}[]`)));
      case 'map': {
        const checkValues = elementsCheck(checkOf(type.element, `${path}.*`));
        return orNull(type, path, Kind.Object, (json, node) => {
          const repeated = repeatedName(json, node);
          if (repeated !== undefined) throw repeatedField(`${path}.${repeated}`);
          checkValues(json, node);
        });
      }
      default:
        return scalarCheck(type, path);
    }
  }

  function membersCheck(declared: Column[], prefix: string): Check {
    const fields = new Fields<Check>();
    for (const { name, type } of declared) fields.add(name, checkOf(type, prefix + name));
    return (json, object) => {
      fields.beginObject();
      for (let index = 0, count = json.count(object); index < count; index++) {
        const name = json.nameAt(object, index);
        const field = fields.find(json, name);
        if (field) {
          if (fields.isRepeat(field)) throw repeatedField(prefix + field.name.text);
          field.value(json, json.valueAt(object, index));
        } else if (!isOpen) {
          throw unknownField(prefix + json.text(name), 'add it to schema, set undeclared: infer');
        }
      }
    };
  }

  return membersCheck(columns, '');
}

function scalarCheck(type: ScalarType, path: string): Check {
  return (json, node) => {
    if (!valueFits(json, node, type)) throw misfit(json, node, type, path);
  };
}

function elementsCheck(checkElement: Check): Check {
  return (json, container) => {
    for (let index = 0, count = json.count(container); index < count; index++) {
      checkElement(json, json.valueAt(container, index));
    }
  };
}

function orNull(type: ColumnType, path: string, kind: Kind, checkInside: Check): Check {
  return (json, node) => {
    if (json.kind(node) === kind) checkInside(json, node);
    else if (json.kind(node) !== Kind.Null) throw misfit(json, node, type, path);
  };
}

function misfit(json: JsonView, node: JsonNode, type: ColumnType, path: string): PenstockError {
  const text = excerpt(json.text(node));
  const value = json.kind(node) === Kind.String ? JSON.stringify(text) : text;
  return new PenstockError(
    'record.wrong-type',
    `the column "${path}" is ${describeType(type)} and cannot hold ${value}`,
  );
}
