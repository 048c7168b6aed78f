import { PenstockError } from '../../base/errors.js';
import { MISSING } from '../../base/json/view.js';
import { inSetting } from '../../base/setting-error.js';
import { compileCondition } from '../expressions/compile.js';
import { parseFieldPath } from '../fields/field-path.js';
import type { Scope } from '../fields/scope.js';
import { setStep } from './assign.js';
import { cast, hash, mask } from './convert.js';
import { renameStep } from './rename.js';
import { flattenStep, keepStep, splitStep } from './reshape.js';
import type { StepSettings } from './settings.js';
import { changeStep } from './change.js';
import type { Step } from './step.js';

/** `loaded` is the action, if it comes from a file. */
export function compileStep(settings: StepSettings, scope: Scope, loaded?: Step): Step {
  const step = loaded ?? compileAction(settings, scope);
  const { when } = settings;
  if (when === undefined) return step;
  const applies = inSetting(['when'], () => compileCondition(when, scope));
  return (row, outputs) => (applies(row) ? step(row, outputs) : outputs.add(row));
}

function compileAction(step: StepSettings, scope: Scope): Step {
  const { json } = scope;
  const { filter, remove, cast: types, mask: masked, hash: hashed } = step;
  if (filter !== undefined) {
    const passes = inSetting(['filter'], () => compileCondition(filter, scope));
    return (row, outputs) => {
      if (passes(row)) outputs.add(row);
    };
  }
  if (step.set) return setStep(step.set, scope);
  if (step.rename) return renameStep(step.rename, scope);
  if (step.keep) return keepStep(step.keep, scope);
  if (remove) return changeStep(inRemovalOrder(remove), scope, 'under', () => () => MISSING);
  if (types)
    return changeStep(Object.keys(types), scope, 'exact', (to) => cast(json, to, types[to]!));
  if (masked) return changeStep(masked.fields, scope, 'any', () => mask(json, masked));
  if (hashed) return changeStep(hashed.fields, scope, 'any', () => hash(json, hashed));
  if (step.flatten) return flattenStep(step.flatten, scope);
  if (step.split !== undefined) return splitStep(step.split, scope);
  throw new PenstockError('config.transform', 'the step has nothing to do');
}

/** Removing an element moves those after it, so the deepest go first, and then the last. */
function inRemovalOrder(fields: readonly string[]): string[] {
  const places = new Map(
    fields.map((field) => {
      const { root, steps } = parseFieldPath(field);
      const last = steps.at(-1);
      const index = typeof last === 'number' ? last : -1;
      return [JSON.stringify([root, steps]), { field, depth: steps.length, index }];
    }),
  );
  return [...places.values()]
    .sort((a, b) => b.depth - a.depth || b.index - a.index)
    .map(({ field }) => field);
}
