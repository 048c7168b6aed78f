import { badResult } from '../worker/modules/bad-result.js';
import { emptyObject, setOwn } from '../worker/modules/plain-object.js';
import { isThenable } from '../base/promises.js';
import type { AnyRecord, Closures } from '../worker/modules/types.js';

export interface JobStep {
  kind: 'map' | 'filter' | 'flatMap';
  closure: (record: never) => unknown;
}

type Wait = PromiseLike<void> | undefined;

/** A job's closures as one function. It makes a promise only when a closure does. */
export function chained(steps: readonly JobStep[]): Closures {
  function pass(records: unknown[], first: number, index: number, outputs: AnyRecord[]): Wait {
    const step = steps[index];
    // The records of one `flatMap` often share parts, which the next closure may change in place.
    if (step && first === 0 && records.length > 1) records = records.map(copyOf);
    for (let at = first; at < records.length; at++) {
      const wait = step ? apply(step, records[at], index, outputs) : undefined;
      if (wait) return wait.then(() => pass(records, at + 1, index, outputs));
      if (!step) outputs.push(records[at] as AnyRecord);
    }
    return undefined;
  }

  function apply(step: JobStep, record: unknown, index: number, outputs: AnyRecord[]): Wait {
    const result = step.closure(record as never);
    return isThenable(result)
      ? result.then((later) => pass(recordsOf(step, record, later), 0, index + 1, outputs))
      : pass(recordsOf(step, record, result), 0, index + 1, outputs);
  }

  return (record) => {
    const outputs: AnyRecord[] = [];
    if (record === null) return outputs;
    const wait = pass([record], 0, 0, outputs);
    return wait ? Promise.resolve(wait).then(() => outputs) : outputs;
  };
}

function recordsOf({ kind }: JobStep, record: unknown, result: unknown): unknown[] {
  if (kind === 'filter') {
    if (result === undefined) throw badResult('filter returned undefined. Return true or false');
    return result ? [record] : [];
  }
  if (kind === 'map') {
    if (isRecord(result)) return [result];
    throw badResult('map returned no record. Return it, or use filter or flatMap to drop it');
  }
  if (Array.isArray(result) && result.every(isRecord)) return result;
  throw badResult('flatMap must return an array of records');
}

/** `structuredClone` would lose the class of a Buffer, and the digits of an ExactNumber. */
function copyOf(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf);
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const members = Object.entries(value);
  const copy = emptyObject(members.length);
  for (const [name, member] of members) setOwn(copy, name, copyOf(member));
  return copy;
}

/** Its fields are checked as it is written. */
function isRecord(value: unknown): boolean {
  return typeof value === 'object' && value !== null && 'payload' in value;
}
