import type { Table, Vector } from '../columns/table.js';
import type { ScalarType } from '../columns/types.js';
import type { DataFile } from './data-file.js';
import type { Role } from './keyed.js';
import type { PartitionSpec } from './metadata.js';
import {
  type PartitionValue,
  serialized,
  type PartitionTransform,
  transformOf,
} from './transforms.js';

export type Partition = Pick<DataFile, 'specId' | 'partition'> & {
  /** Set in a keyed table. */
  role?: Role | undefined;
};

/** The partitions that begin with some values. */
interface Branch {
  next: Map<PartitionValue, Branch>;
  values: PartitionValue[];
  /** Its place in `variants`, once it is a whole partition. */
  group: number;
}

/** A block's variant is its `Partition`, as JSON. */
export function partitionIn(variant: string): Partition {
  return JSON.parse(variant) as Partition;
}

/** Sorts one table's rows in a chunk by partition. */
export class Partitioner {
  /** By group. */
  readonly variants: string[] = [];
  /** A row has a value that its column holds only once it is promoted. */
  isInDoubt = false;
  private readonly root: Branch = { next: new Map(), values: [], group: -1 };
  private readonly sources = new Map<Table, { vector?: Vector; transform: PartitionTransform }[]>();
  private readonly withRoles = new Map<string, number>();

  /** @param role Of the rows that are given no other. */
  constructor(
    private readonly spec: PartitionSpec,
    private readonly role?: Role,
  ) {}

  /** The group of a partition's rows that have another role. Those that remove have no partition. */
  withRole(group: number, role: Role): number {
    const name = `${role.removes ?? group} ${role.isMove} ${role.has ? JSON.stringify(role.has) : ''}`;
    if (!this.withRoles.has(name)) {
      const { specId, partition } = partitionIn(this.variants[group]!);
      const own = { specId, partition: role.removes ? partition.map(() => null) : partition, role };
      this.withRoles.set(name, this.variants.push(JSON.stringify(own)) - 1);
    }
    return this.withRoles.get(name)!;
  }

  /** The top-level columns that partitions are made of. */
  columnsIn(table: Table): string[] {
    return this.sourcesIn(table).flatMap(({ vector }) => {
      while (vector?.parent?.parent) vector = vector.parent;
      return vector?.name ?? [];
    });
  }

  /** The group of each row from `first` on. */
  groupsOf(table: Table, first = 0): Int32Array {
    const count = table.rows - first;
    const branches = new Array<Branch>(count).fill(this.root);
    for (const { vector, transform } of this.sourcesIn(table)) {
      vector?.spellOut();
      let index = (vector?.count ?? 0) - 1;
      let from: Branch | undefined;
      let to = this.root;
      let last: PartitionValue = null;
      for (let row = count - 1; row >= 0; row--) {
        let value: PartitionValue = null;
        if (index >= 0 && rowOf(vector!, index) === first + row) {
          const end = vector!.startOf(index + 1);
          const start = vector!.startOf(index--);
          if (start === end) this.isInDoubt = true;
          else value = transform(vector!.values, start, end);
        }
        if (branches[row] !== from || value !== last) {
          to = branchOf((from = branches[row]!), (last = value));
        }
        branches[row] = to;
      }
    }
    const groups = new Int32Array(count);
    for (let row = 0; row < count; row++) groups[row] = this.groupOf(branches[row]!);
    return groups;
  }

  private groupOf(branch: Branch): number {
    if (branch.group >= 0) return branch.group;
    const own: Partition = {
      specId: this.spec['spec-id'],
      partition: branch.values.map(serialized),
      role: this.role,
    };
    return (branch.group = this.variants.push(JSON.stringify(own)) - 1);
  }

  private sourcesIn(table: Table): { vector?: Vector; transform: PartitionTransform }[] {
    const sources =
      this.sources.get(table) ??
      this.spec.fields.map((field) => {
        // Only `void` outlives its column.
        const vector = vectorWith(field['source-id'], table.root);
        const type = (vector?.type ?? { kind: 'int' }) as ScalarType;
        return { vector, transform: transformOf(field.transform, type)! };
      });
    this.sources.set(table, sources);
    return sources;
  }
}

function branchOf({ next, values }: Branch, value: PartitionValue): Branch {
  let branch = next.get(value);
  if (!branch)
    next.set(value, (branch = { next: new Map(), values: [...values, value], group: -1 }));
  return branch;
}

function rowOf(vector: Vector, index: number): number {
  let slot = index;
  for (let one = vector; one.parent; one = one.parent) slot = one.slots[slot]!;
  return slot;
}

function vectorWith(id: number, { children }: Vector): Vector | undefined {
  for (const child of children) {
    const found = child.type.id === id ? child : child.fields && vectorWith(id, child);
    if (found) return found;
  }
  return undefined;
}
