// Parquet stores nested values as flat columns. Each cell has a definition level, which says how
// much of its path is there, and a repetition level, which says in which list it starts an element.
import { sum } from '../../../base/collections.js';
import type { Vector } from '../../columns/table.js';

/** A level for each cell, or the one level that all of them have. */
export type Levels = Int32Array | number;

export interface Cells {
  count: number;
  definitions: Levels;
  repetitions: Levels;
}

/** Where a vector is in the schema. */
export interface SchemaPlace {
  path: string[];
  /** How many of the fields on the path may be null or empty. */
  definition: number;
  /** How many of them repeat. */
  repetition: number;
}

/** Works out a vector's cells from its parent's. They are valid until its sibling's are. */
export class Leveller {
  /** By definition level. */
  private readonly buffers: Int32Array[] = [];

  get capacity(): number {
    return sum(this.buffers.flat(), ({ byteLength }) => byteLength);
  }

  optional(parent: Cells, vector: Vector, { definition }: SchemaPlace): Cells {
    const { count, definitions: above } = parent;
    const { slots, count: present } = vector;
    if (present === 0) return parent;
    if (present === count) return { ...parent, definitions: definition };
    const definitions = this.take(definition, count);
    if (typeof above === 'number') {
      definitions.fill(above, 0, count);
      for (let i = 0; i < present; i++) definitions[slots[i]!] = definition;
    } else {
      for (let cell = 0, slot = 0, next = 0; cell < count; cell++) {
        const level = above[cell]!;
        const isPresent = level === definition - 1 && slot++ === slots[next] && next < present;
        definitions[cell] = isPresent ? definition : level;
        if (isPresent) next++;
      }
    }
    return { ...parent, definitions };
  }

  repeated(parent: Cells, entry: Vector, { definition, repetition }: SchemaPlace): Cells {
    const { slots, count: entries } = entry;
    if (entries === 0) return parent;
    const most = parent.count + entries;
    const levels = this.take(definition, 2 * most);
    let count = 0;
    for (let cell = 0, slot = 0, next = 0; cell < parent.count; cell++) {
      const level = levelAt(parent.definitions, cell);
      const first = count;
      if (level === definition - 1) {
        for (; next < entries && slots[next] === slot; next++, count++) {
          levels[count] = definition;
          levels[most + count] = repetition;
        }
        slot++;
      }
      if (count === first) levels[count++] = level;
      levels[most + first] = levelAt(parent.repetitions, cell);
    }
    const repetitions = levels.subarray(most, most + count);
    return { count, definitions: levels, repetitions };
  }

  private take(definition: number, count: number): Int32Array {
    const { buffers } = this;
    if (count > (buffers[definition]?.length ?? 0)) buffers[definition] = new Int32Array(2 * count);
    return buffers[definition]!;
  }
}

function levelAt(levels: Levels, cell: number): number {
  return typeof levels === 'number' ? levels : levels[cell]!;
}
