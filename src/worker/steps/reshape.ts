import { PenstockError } from '../../base/errors.js';
import { Editor, type NodeEdit, type PathEdit } from '../../base/json/edit.js';
import { Kind, MISSING } from '../../base/json/view.js';
import { badField, notInValue, parseFieldPath, type FieldPath } from '../fields/field-path.js';
import { fieldReader, fieldsEditor, plainWriter, refuseNullValue } from '../fields/fields.js';
import { guardEdit, guardObject } from '../fields/reserved.js';
import type { Scope } from '../fields/scope.js';
import { Flattener } from './flatten.js';
import type { FlattenSettings } from './settings.js';
import { inPlace, type Step } from './step.js';

function jsonPath(name: string, scope: Scope): FieldPath {
  const path = parseFieldPath(name);
  if (path.root !== 'value') throw notInValue(path);
  if (!scope.hasFields) throw badField(name, 'needs `decode: json` (or csv, avro)');
  return path;
}

export function keepStep(names: readonly string[], scope: Scope): Step {
  const paths = names.map((name) => {
    const path = jsonPath(name, scope);
    if (path.steps.length === 0)
      throw badField(name, 'is the whole value. For its field, write value.value');
    if (path.steps.some((step) => typeof step === 'number')) {
      throw badField(name, 'must be made of names. items.id keeps the id of every item');
    }
    return path;
  });
  // One that lies inside another, or repeats it, is never looked for.
  const byPlace = new Map(paths.map((path) => [JSON.stringify(path.steps), path]));
  const outermost = [...byPlace.values()].filter(
    ({ steps }) => !steps.some((_, depth) => byPlace.has(JSON.stringify(steps.slice(0, depth)))),
  );
  const editorOf = (targets: PathEdit[]): { apply: NodeEdit } => {
    const pruner = new Editor(scope.json, targets, true);
    return {
      apply(root) {
        const rest = pruner.apply(root);
        if (rest !== MISSING) return rest;
        throw new PenstockError('record.wrong-type', 'keep needs a value that is an object');
      },
    };
  };
  const guard = guardEdit(paths, scope, 'under');
  return inPlace([fieldsEditor(outermost, scope, { reach: 'under', guard, editorOf })]);
}

export function flattenStep({ field, separator }: FlattenSettings, scope: Scope): Step {
  const path = jsonPath(field, scope);
  const flattener = new Flattener(scope.json, separator);
  const flatten: NodeEdit = (node) => flattener.flatten(node);
  const guard = guardObject(path, scope);
  return inPlace([fieldsEditor([path], scope, { reach: 'exact', changeOf: () => flatten, guard })]);
}

export function splitStep(name: string, scope: Scope): Step {
  const { json } = scope;
  const path = jsonPath(name, scope);
  const read = fieldReader(path, scope, 'exact');
  const put = plainWriter(path, scope);
  return (row, outputs) => {
    const array = read(row);
    if (json.isAbsent(array)) return outputs.add(row);
    if (json.kind(array) !== Kind.Array) {
      const hint = json.kind(array) === Kind.String ? '. Cast a string of JSON to json first' : '';
      throw new PenstockError('record.wrong-type', `split needs ${name} to be an array${hint}`);
    }
    for (let i = 0, count = json.count(array); i < count; i++) {
      const part = row.clone();
      const element = json.valueAt(array, i);
      if (path.steps.length === 0) refuseNullValue(scope, element, 'split');
      put(part, element);
      outputs.add(part);
    }
  };
}
