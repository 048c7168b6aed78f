// What the settings alone tell of where a value that `mask` or `hash` hides may also be seen.
import { parseExpression } from '../expressions/parse.js';
import { fieldsIn } from '../expressions/tree.js';
import { badField, parseFieldPath, type FieldPath } from '../fields/field-path.js';
import type { StepSettings } from './settings.js';

/** A field's root and names, the same for every spelling that a mask reaches. */
type Names = string[];

export function hiddenFieldsOf({ mask, hash }: StepSettings): string[] {
  return (mask ?? hash)?.fields ?? [];
}

export function hidesValues(steps: readonly StepSettings[]): boolean {
  return steps.flatMap(hiddenFieldsOf).length > 0;
}

export function namesOf(field: string): Names {
  const { root, steps } = parseFieldPath(field);
  const names = steps.filter((step) => typeof step === 'string');
  return [root, ...names.flatMap((name) => name.toLowerCase().split('.'))];
}

/** Whether a module is given values that a later step hides. */
export function modulesSeeHidden(steps: readonly StepSettings[]): boolean {
  const first = steps.findIndex(({ module }) => module !== undefined);
  return first >= 0 && hidesValues(steps.slice(first));
}

/** False if the steps that hide or remove fields would miss some in the record as it came. */
export function fitOriginal(steps: readonly StepSettings[]): boolean {
  const filled: Names[] = [];
  const shifted: Names[] = [];
  for (const step of steps) {
    for (const field of [...hiddenFieldsOf(step), ...(step.remove ?? [])]) {
      const overlaps = (other: Names): boolean => overlap(other, namesOf(field));
      if (filled.some(overlaps) || (indexesIn(field) > 0 && shifted.some(overlaps))) return false;
    }
    // What the new value leaves out, such as a change's `before`, never reaches a file.
    if (movesOf(step).some(([, to]) => to.join() === 'value')) return false;
    filled.push(...filledBy(step).map(namesOf));
    shifted.push(...(step.split ? [step.split] : (step.remove ?? [])).map(namesOf));
  }
  return !modulesSeeHidden(steps);
}

/** A folder is named by a field as it last was, which may be before it was moved and hidden. */
export function refuseIfHidden({ text }: FieldPath, steps: readonly StepSettings[]): void {
  let names = namesOf(text);
  let isMoved = false;
  for (const [index, step] of steps.entries()) {
    const hidden = hiddenFieldsOf(step).find((field) => {
      const own = namesOf(field);
      const isInside = own.length < names.length || indexesIn(field) < indexesIn(text);
      return startsWith(names, own) && (isMoved || isInside);
    });
    if (hidden !== undefined) {
      throw badField(
        text,
        `would be read as it was before transforms[${index}] hid \`${hidden}\`, and shown in ` +
          'clear. If that is meant, copy it first with `set` and `from`, and name the copy',
      );
    }
    const before = names;
    for (const [from, to] of movesOf(step)) {
      if (startsWith(names, from)) names = [...to, ...names.slice(from.length)];
    }
    const flat = step.flatten && namesOf(step.flatten.field);
    if (flat && startsWith(names, flat) && names.length > flat.length + 1) {
      const joined = names.slice(flat.length).join(step.flatten!.separator);
      names = [...flat, ...joined.toLowerCase().split('.')];
    }
    isMoved ||= names.join() !== before.join();
  }
}

function movesOf({ set = {}, rename = {}, lookup }: StepSettings): [from: Names, to: Names][] {
  if (lookup?.into !== undefined && namesOf(lookup.into).join() === 'value') {
    return [[['value'], ['value']]];
  }
  const copies = Object.entries(set).flatMap(([to, assigned]): [string, string][] => {
    const { from, expr } = Object(assigned) as { from?: string; expr?: string };
    if (namesOf(to).join() !== 'value') return [];
    if (expr !== undefined)
      return ['value', ...fieldsIn(parseExpression(expr))].map((field) => [field, to]);
    return from === undefined ? [] : [[from, to]];
  });
  return [...Object.entries(rename), ...copies].map(([from, to]) => [namesOf(from), namesOf(to)]);
}

function filledBy({ set = {}, rename = {}, cast = {}, flatten, lookup }: StepSettings): string[] {
  const isCopy = (assigned: unknown): boolean =>
    ['from', 'expr', 'template'].some((source) => source in Object(assigned));
  return [
    ...Object.keys(set).filter((field) => isCopy(set[field])),
    ...Object.values(rename),
    ...Object.keys(cast).filter((field) => cast[field] === 'json'),
    ...(lookup ? [lookup.into ?? 'value'] : []),
    ...(flatten ? [flatten.field] : []),
  ];
}

function indexesIn(field: string): number {
  return parseFieldPath(field).steps.filter((step) => typeof step === 'number').length;
}

function startsWith(names: Names, start: Names): boolean {
  return start.every((name, index) => name === names[index]);
}

function overlap(a: Names, b: Names): boolean {
  return startsWith(a, b) || startsWith(b, a);
}
