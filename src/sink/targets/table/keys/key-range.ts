import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import type { Field } from '../../../../formats/iceberg/metadata.js';
import { compare } from '../../../../formats/iceberg/values.js';

type Measured = Pick<DataFile, 'columns'>;

/**
 * Tells by the bounds in manifests whether a file may have a key that one of `changes` has. Where
 * keys rise with time, most files are then neither fetched nor searched.
 */
export function mayShareKeys(key: Field[], changes: Measured[]): (file: Measured) => boolean {
  const tests = key.flatMap(({ id, type }) => {
    const boundsOf = ({ columns }: Measured): [lower: string, upper: string] | undefined => {
      const { lower, upper } = columns.find((column) => column.id === id) ?? {};
      return lower === undefined || upper === undefined ? undefined : [lower, upper];
    };
    const all = changes.flatMap((file) => boundsOf(file) ?? []);
    // Engines disagree on the order of UUIDs.
    if (typeof type !== 'string' || type === 'uuid' || all.length < 2 * changes.length) return [];
    all.sort((a, b) => compare(type, a, b));
    return (file: Measured): boolean => {
      const [lower, upper] = boundsOf(file) ?? [all[0]!, all[0]!];
      return compare(type, lower, all.at(-1)!) <= 0 && compare(type, all[0]!, upper) <= 0;
    };
  });
  return (file) => tests.every((test) => test(file));
}
