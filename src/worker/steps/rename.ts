import { errorMaker, PenstockError } from '../../base/errors.js';
import { Editor, type NodeEdit, type PathNode, type PathEdit } from '../../base/json/edit.js';
import type { NameSegment } from '../../base/json/names.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import { parseFieldPath, type FieldPath } from '../fields/field-path.js';
import {
  fieldReader,
  fieldsEditor,
  fieldsWriter,
  fieldWriter,
  refuseNullValue,
} from '../fields/fields.js';
import { segmentsOf, type Scope } from '../fields/scope.js';
import { FEW_PUTS, isPlain, isPlainTarget, parentOf, runsOf } from './runs.js';
import { type Edit, inPlace, type Step } from './step.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind, MISSING } = View;

const badStep = errorMaker('config.transform');

type Pair = [from: FieldPath, to: FieldPath];

export function renameStep(names: Record<string, string>, scope: Scope): Step {
  const entries = Object.entries(names);
  const places = new Map(entries.map(([from], index) => [from, index]));
  entries.forEach(([, to], index) => {
    if ((places.get(to) ?? index) <= index) return;
    throw badStep(`renames run in order, so ${to} would be overwritten before it is renamed`);
  });
  const pairs = entries.map(([from, to]): Pair => [parseFieldPath(from), parseFieldPath(to)]);
  return inPlace(
    runsOf(pairs, (pair) => ({ kind: kindOf(pair), changes: pair })).flatMap((run) => {
      if (isInOneObject(run[0]!)) return renameMembers(run, scope);
      return run.length > FEW_PUTS ? moveAll(run, scope) : run.map((pair) => move(pair, scope));
    }),
  );
}

function isInOneObject([from, to]: Pair): boolean {
  return parentOf(from) !== undefined && parentOf(from) === parentOf(to);
}

function kindOf(pair: Pair): string | undefined {
  const [from, to] = pair;
  if (isInOneObject(pair)) {
    if (from.steps.at(-1) === to.steps.at(-1)) return undefined;
    return pair.every(isPlain) ? `${from.steps.length} deep` : parentOf(from);
  }
  const isNested = (inner: FieldPath, outer: FieldPath): boolean =>
    outer.steps.every((step, index) => step === inner.steps[index]);
  return pair.every(isPlainTarget) && !isNested(from, to) && !isNested(to, from)
    ? 'move'
    : undefined;
}

/** Removes each field whose node `movedOf` gives, once that has been read. */
function remover(
  paths: readonly FieldPath[],
  scope: Scope,
  movedOf: (field: string) => JsonNode,
): Edit[] {
  const { json } = scope;
  return (['exact', 'under'] as const).map((reach) => {
    const changeOf =
      (field: string): NodeEdit =>
      (node) => {
        const moved = movedOf(field);
        // An object was read with the members such as "from.more" in it, so those move too.
        if (moved === MISSING || json.isObject(moved) !== (reach === 'under')) return node;
        if (node === moved || json.isObject(moved) || json.text(node) === json.text(moved))
          return MISSING;
        throw new PenstockError(
          'record.name-clash',
          `${field} is there twice, with different values, and only one could be moved`,
        );
      };
    return fieldsEditor(paths, scope, { reach, changeOf });
  });
}

function moveAll(pairs: readonly Pair[], scope: Scope): Edit {
  const sources = pairs.map(([from]) => from);
  const readers = sources.map((from) => fieldReader(from, scope));
  const places = new Map(sources.map(({ text }, index) => [text, index]));
  let moved: JsonNode[] = [];
  const removers = remover(sources, scope, (field) => moved[places.get(field)!]!);
  const put = fieldsWriter(
    pairs.map(([, to]) => to),
    scope,
  );
  return (row) => {
    moved = readers.map((read) => read(row));
    for (const remove of removers) remove(row);
    put(row, moved);
  };
}

function move([from, to]: Pair, scope: Scope): Edit {
  const read = fieldReader(from, scope);
  let moved = MISSING;
  const [removeScalar, removeObject] = remover([from], scope, () => moved);
  const put = fieldWriter(to, scope);
  const isToWhole = to.root === 'value' && to.steps.length === 0;
  if (from.root === 'value' && from.steps.length === 0) {
    throw badStep('the whole value cannot be renamed. For a field of the value, write value.value');
  }
  if (typeof from.steps.at(-1) === 'number') {
    throw badStep(
      `renaming ${from.text} would move the elements after it. Copy it with \`set\` and \`from\``,
    );
  }
  return (row) => {
    const node = (moved = read(row));
    if (isToWhole && row.form !== 'tombstone')
      refuseNullValue(scope, node, `Renaming ${from.text}`);
    if (node === MISSING) return;
    (scope.json.isObject(node) ? removeObject : removeScalar)!(row);
    put(row, node);
  };
}

/** A name that is changed or, with no `to`, one that gives way to a renamed member. */
interface Role extends PathEdit {
  name: NameSegment;
  to: Role | undefined;
  /** The last visit to an object that had a member to be given this name. */
  takenAt: number;
}

function roleOf({ segments, change, reachesUnder = false }: PathEdit, to?: Role): Role {
  return { segments, change, reachesUnder, name: segments.at(-1) as NameSegment, to, takenAt: 0 };
}

function renameMembers(pairs: readonly Pair[], scope: Scope): Edit {
  const editorOf = (targets: PathEdit[]): Renamer => {
    const newNames = pairs.map(([, to]) =>
      roleOf({ segments: segmentsOf(to, scope), change: (node) => node }),
    );
    const oldNames = targets.map((target, index) => roleOf(target, newNames[index]));
    return new Renamer(scope.json, [...oldNames, ...newNames]);
  };
  const sources = pairs.map(([from]) => from);
  return fieldsEditor(sources, scope, { reach: 'under', editorOf });
}

/** Within one object, a field keeps its place among the others, and its spelling. */
class Renamer extends Editor<Role> {
  private visits = 0;
  /** The members of the object in hand that have a role, and for each that or its new dotted name. */
  private readonly indexes: number[] = [];
  private readonly fates: (Role | Buffer | undefined)[] = [];

  protected override visit(node: JsonNode, place: PathNode<Role>): JsonNode {
    if (place.target) return node;
    const isObject = this.json.kind(node) === Kind.Object;
    const isParent = place.members.entries[0]?.target !== undefined;
    const inside = isObject && isParent ? node : super.visit(node, place);
    return isObject ? this.rename(inside, place) : inside;
  }

  private rename(object: JsonNode, place: PathNode<Role>): JsonNode {
    const { json, cursor, indexes, fates } = this;
    const visit = ++this.visits;
    const count = json.count(object);
    const list = json.listOf(object);
    let found = 0;
    let hasAny = false;
    let dottedNames: Set<string> | undefined;
    for (let i = 0; (i = this.skip(list, i, count, place)) < count; i++) {
      const name = json.listed(list + 2 * i);
      const role = this.destinationOf(name, place)?.target;
      if (!role) continue;
      const isPlain = json.isName(name, role.name);
      indexes[found] = i;
      fates[found++] = isPlain ? role : undefined;
      if (!role.to) continue;
      hasAny = true;
      role.change(object);
      if (isPlain) {
        role.to.takenAt = visit;
      } else {
        this.follow(name, place);
        const newName = (fates[found - 1] = cursor.replacing(role.name, role.to.name));
        (dottedNames ??= new Set()).add(String(newName));
      }
    }
    if (!hasAny) return object;

    const mark = json.open();
    // Any member may have to give way to a dotted name.
    for (let i = 0, next = 0; dottedNames ? i < count : next < found; i++) {
      if (!dottedNames) i = indexes[next]!;
      const fate = next < found && indexes[next] === i ? fates[next++] : undefined;
      const name = json.listed(list + 2 * i);
      const value = json.listed(list + 2 * i + 1);
      if (fate instanceof Uint8Array) json.pushChange(i, json.addString(fate), value);
      else if (fate?.to) json.pushChange(i, fate.to.name.node, value);
      else if (fate?.takenAt === visit || dottedNames?.has(json.text(name)))
        json.pushChange(i, name, MISSING);
      else json.pushChange(i, name, value);
    }
    return json.patch(mark, object);
  }
}
