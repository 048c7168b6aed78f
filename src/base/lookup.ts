import { PenstockError } from './errors.js';

/** For a key that only a fault in Penstock could leave out. */
export function lookUp<K, V>(map: ReadonlyMap<K, V>, key: K): V {
  const value = map.get(key);
  if (value === undefined) throw new PenstockError('system.invariant', `${String(key)} is unknown`);
  return value;
}
