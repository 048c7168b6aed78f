import type { StepSettings } from './settings.js';

/** The fields whose values steps give another type, under every name that they have on the way. */
export function retypedFields(steps: StepSettings[]): string[] {
  const fields: string[] = [];
  for (const { cast = {}, mask, hash, rename = {}, set = {} } of steps.toReversed()) {
    const moves = Object.entries(rename);
    for (const [to, value] of Object.entries(set)) {
      if (value && typeof value === 'object' && 'from' in value)
        moves.push([String(value.from), to]);
      else if ('expr' in Object(value)) fields.push(to);
    }
    const moved = moves.filter(([, to]) => fields.includes(to)).map(([from]) => from);
    fields.push(...moved, ...Object.keys(cast), ...(mask?.fields ?? []), ...(hash?.fields ?? []));
  }
  return fields;
}
