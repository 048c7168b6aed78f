// Splits a step's entries into runs whose order cannot matter, so that a run can take one pass over
// the value. One pass for each of thousands of entries would take quadratic time.
import { ROOTS, type FieldPath } from '../fields/field-path.js';

/** Up to this many fields are put faster one by one. */
export const FEW_PUTS = 32;

/** The fields that a run has touched. */
class Touched {
  private readonly fields = new Set<string>();
  private readonly holders = new Set<string>();

  add(names: readonly string[]): void {
    const keys = keysOf(names);
    this.fields.add(keys.pop()!);
    for (const key of keys) this.holders.add(key);
  }

  /** Whether this is one of them, or holds one, or lies in one. */
  overlaps(names: readonly string[]): boolean {
    const keys = keysOf(names);
    return this.holders.has(keys.at(-1)!) || keys.some((key) => this.fields.has(key));
  }
}

/** Of the whole value, and of each place on the way to the field. */
function keysOf(names: readonly string[]): string[] {
  const keys = [''];
  for (const name of names) keys.push(`${keys.at(-1)}.${name}`);
  return keys;
}

/** A path's names up to its first index, however they are spelt, and in any case. */
function namesOf({ root, steps }: FieldPath): string[] {
  const end = steps.findIndex((step) => typeof step === 'number');
  return [root, ...(end < 0 ? steps : steps.slice(0, end))].join('.').toUpperCase().split('.');
}

/** A field of the value that is reached by names alone, with no dot in any. */
export function isPlain({ root, steps }: FieldPath): boolean {
  const isName = (step: string | number): boolean =>
    typeof step === 'string' && !step.includes('.');
  return root === 'value' && steps.length > 0 && steps.every(isName);
}

/** To make a field such as `value.key` may give a later path a second meaning. */
export function isPlainTarget(path: FieldPath): boolean {
  return isPlain(path) && !ROOTS.some((root) => root === path.steps[0]);
}

/** The same for members of one object of the value; undefined for any other kind of field. */
export function parentOf({ root, steps }: FieldPath): string | undefined {
  const isMember = root === 'value' && typeof steps.at(-1) === 'string';
  return isMember ? JSON.stringify(steps.slice(0, -1)) : undefined;
}

/** What an entry does. */
interface Use {
  /** Entries share a run only if this is the same, and not undefined. */
  kind: string | undefined;
  changes: FieldPath[];
  reads?: FieldPath[];
}

/** In a run, no entry changes or reads what an earlier one changed. */
export function runsOf<Entry>(entries: readonly Entry[], useOf: (entry: Entry) => Use): Entry[][] {
  const runs: Entry[][] = [];
  let touched = new Touched();
  let runKind: string | undefined;
  for (const entry of entries) {
    const { kind, changes, reads = [] } = useOf(entry);
    const isApart = [...changes, ...reads].every((path) => !touched.overlaps(namesOf(path)));
    if (kind === undefined || kind !== runKind || !isApart) {
      runs.push([]);
      touched = new Touched();
    }
    runs.at(-1)!.push(entry);
    for (const path of changes) touched.add(namesOf(path));
    runKind = kind;
  }
  return runs;
}
