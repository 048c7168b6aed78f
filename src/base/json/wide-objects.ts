import type { NodeTable } from './nodes.js';
import type { JsonNode } from './view.js';

/** Up to this many members, or searches, searching an object beats filling a Map. */
export const FEW_MEMBERS = 64;
const FEW_SEARCHES = 16;

export interface Index {
  /** The last member of each name, by its bytes as Latin-1. */
  places: Map<string, number>;
  hasDots: boolean;
}

/** Indexes a wide object that is searched often, or thousands of fields would take quadratic time. */
export class WideObjects {
  /** An object's index, or else how often it was searched. */
  private readonly known = new Map<JsonNode, Index | number>();

  indexOf(
    json: NodeTable & { textBytes(node: JsonNode): Buffer },
    object: JsonNode,
  ): Index | undefined {
    const known = this.known.get(object) ?? 0;
    if (typeof known !== 'number') return known;
    if (known < FEW_SEARCHES) return void this.known.set(object, known + 1);
    const index = { places: new Map<string, number>(), hasDots: false };
    for (let i = 0, count = json.count(object); i < count; i++) {
      const name = json.textBytes(json.nameAt(object, i)).toString('latin1');
      index.places.set(name, i);
      index.hasDots ||= name.includes('.');
    }
    this.known.set(object, index);
    return index;
  }

  clear(): void {
    if (this.known.size > 0) this.known.clear();
  }
}
