import type { JsonDocument } from './document.js';
import type { NameSegment } from './names.js';
import { Kind, MISSING, type JsonNode } from './view.js';

/** A name on the way to some targets, or a target. */
interface Branch {
  readonly name: NameSegment;
  readonly parent: Branch | undefined;
  /** For the value in hand: the branches under it that lead to something, or what it is to hold. */
  wanted: Branch[];
  value: JsonNode;
  visit: number;
}

/**
 * Does what many `JsonPath.put` would, with one copy of each object and not one for each field.
 * No path may have a dot in a name, or be the start of another.
 */
export class PutAll {
  private readonly targets: Branch[];
  private wanted: Branch[] = [];
  private visit = 0;

  constructor(
    private readonly json: JsonDocument,
    paths: readonly (readonly NameSegment[])[],
  ) {
    const branches = new Map<string, Branch>();
    this.targets = paths.map((path) => {
      let key = '';
      let parent: Branch | undefined;
      for (const name of path) {
        key += `.${name.text}`;
        parent = branches.get(key) ?? { name, parent, wanted: [], value: MISSING, visit: 0 };
        branches.set(key, parent);
      }
      return parent!;
    });
  }

  /**
   * Puts each value that is not MISSING at its path. Returns MISSING if the value needs the care of
   * `JsonPath`: it has a dotted name on the way, or something that is no object.
   */
  put(root: JsonNode, values: readonly JsonNode[]): JsonNode {
    const visit = ++this.visit;
    this.wanted = [];
    values.forEach((value, index) => {
      if (value === MISSING) return;
      let branch = this.targets[index];
      branch!.value = value;
      for (let inner: Branch | undefined; ; inner = branch, branch = branch.parent) {
        if (!branch) return void this.wanted.push(inner!);
        const isNew = branch.visit !== visit;
        if (isNew) [branch.wanted, branch.visit] = [[], visit];
        if (inner) branch.wanted.push(inner);
        if (!isNew) return;
      }
    });
    return this.wanted.length === 0 ? root : this.putIn(root, this.wanted);
  }

  private putIn(object: JsonNode, wanted: readonly Branch[]): JsonNode {
    const { json } = this;
    const isThere = !json.isAbsent(object);
    if (isThere && !json.isObject(object)) return MISSING;
    const count = isThere ? json.count(object) : 0;
    const byName = new Map(wanted.map((branch) => [branch.name.latin1, branch]));
    const found = new Set<Branch>();
    const mark = json.open();
    const isPut = (name: JsonNode, old: JsonNode, branch: Branch | undefined): boolean => {
      const value = !branch
        ? old
        : branch.wanted.length > 0
          ? this.putIn(old, branch.wanted)
          : branch.value;
      if (value !== MISSING) json.pushMember(name, value);
      return value !== MISSING;
    };

    let isFine = true;
    for (let i = 0; isFine && i < count; i++) {
      const name = json.nameAt(object, i);
      const text = json.textBytes(name).toString('latin1');
      const branch = byName.get(text);
      const isDotted = !branch && byName.get(text.split('.', 1)[0]!)?.wanted.length;
      isFine = !isDotted && isPut(name, json.valueAt(object, i), branch);
      if (branch) found.add(branch);
    }
    isFine &&= wanted.every(
      (branch) => found.has(branch) || isPut(branch.name.node, MISSING, branch),
    );
    if (isFine) return isThere ? json.extend(mark, object, 0) : json.build(mark, Kind.Object);
    json.abandon(mark);
    return MISSING;
  }
}
