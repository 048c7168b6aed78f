import type { NodeEdit } from '../../base/json/edit.js';
import { parseFieldPath, type FieldPath } from '../fields/field-path.js';
import { fieldsEditor } from '../fields/fields.js';
import { stepsOf, type Reach, type Scope } from '../fields/scope.js';
import { isPlain, parentOf, runsOf } from './runs.js';
import { inPlace, type Step } from './step.js';

/** Changes each field that is there. */
export function changeStep(
  fields: readonly string[],
  scope: Scope,
  reach: Reach,
  changeOf: (field: string) => NodeEdit,
): Step {
  const paths = fields.map((field) => parseFieldPath(field));
  const runs = runsOf(reach === 'any' ? onceEach(paths) : paths, (path) => ({
    kind: isPlain(path) ? 'plain' : parentOf(path),
    changes: [path],
  }));
  return inPlace(runs.map((run) => fieldsEditor(run, scope, { reach, changeOf })));
}

/** `hash: [email, Email]` names one field, and must not hash its hash. */
function onceEach(paths: readonly FieldPath[]): FieldPath[] {
  const byPlace = new Map<string, FieldPath>();
  for (const path of paths) {
    const steps = stepsOf(path, 'any');
    const place = JSON.stringify([path.root, steps]).toUpperCase();
    if (!byPlace.has(place)) byPlace.set(place, { ...path, steps });
  }
  return [...byPlace.values()];
}
