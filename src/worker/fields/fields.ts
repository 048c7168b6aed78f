import { PenstockError } from '../../base/errors.js';
import { isSpace, OPEN_BRACE, OPEN_BRACKET } from '../../base/json/chars.js';
import { Editor, type NodeEdit, type PathEdit } from '../../base/json/edit.js';
import type { NameSegment } from '../../base/json/names.js';
import { depthOf, JsonPath } from '../../base/json/path.js';
import { PutAll } from '../../base/json/put-all.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import { ifJson } from '../../formats/decoder.js';
import type { FieldPath } from './field-path.js';
import { partEditor, partReader, partWriter } from './record-parts.js';
import { guardEdit, guardPut, guardRead, mayBeAmbiguous, rootNameTest } from './reserved.js';
import type { Row } from '../row.js';
import { reachesUnder, rootOf, segmentsOf, sightingOf } from './scope.js';
import type { Reach, ReadField, Scope } from './scope.js';
import type { Edit } from '../steps/step.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;

export type { ReadField, Scope } from './scope.js';

/** With the reach `under`, members such as `"a.b"` are read as the object `a`. */
export function fieldReader(path: FieldPath, scope: Scope, reach: Reach = 'under'): ReadField {
  const read = guardRead(path, plainReader(path, scope, reach), scope);
  const sighting = sightingOf(path, scope);
  return (row) => {
    const node = read(row);
    if (node !== MISSING) sighting.isFound = true;
    else if (row.form !== 'tombstone') sighting.isSought = true;
    return node;
  };
}

function plainReader(path: FieldPath, scope: Scope, reach: Reach): ReadField {
  const [first] = path.steps;
  if (mayBeAmbiguous(path, scope)) scope.onRead?.(path.root);
  if (path.root !== 'value') return partReader(path, scope);
  scope.onRead?.(typeof first === 'string' ? first : undefined);
  const place = new JsonPath(scope.json, segmentsOf(path, scope), reachesUnder(path, reach));
  if (path.steps.length === 0) return wholeReader(scope);
  return (row) => {
    const found = place.find(row.root());
    return found < 0 ? place.missing(found, path) : found;
  };
}

function wholeReader({ json, hasFields }: Scope): ReadField {
  if (hasFields) return rootOf;
  return (row) =>
    row.form === 'bytes' ? json.addString(row.bytes, row.start, row.end) : row.root();
}

/**
 * For the time and the folder, which are found after the transforms. A field that those took away
 * is read as it last was, masks included, so a folder's column need not be repeated in its files.
 */
export function routingReader(path: FieldPath, scope: Scope): ReadField {
  const read = plainReader(path, scope, 'exact');
  if (path.root !== 'value' || path.steps.length === 0) return guardRead(path, read, scope, true);
  scope.checkRouting?.(path);
  const place = new JsonPath(scope.json, segmentsOf(path, scope));
  const readAsItLastWas: ReadField = (row) => {
    if (!row.edited) return read(row);
    const current = row.form === 'json' ? place.find(row.root()) : MISSING;
    return current >= 0 ? current : readEarlier(row);
  };
  const readEarlier: ReadField = (row) => {
    const isText = row.form === 'bytes' && !startsAsContainer(row.bytes, row.start, row.end);
    let root = isText ? MISSING : ifJson(rootOf, row);
    let deepest = -1;
    let miss = MISSING;
    for (let { earlier } = row, isOldest = false; ;) {
      const found = place.find(root);
      if (found >= 0) return found;
      // An array that has since been split, or a string that has been parsed, is not in the way.
      if (root !== MISSING && depthOf(found) > deepest) [miss, deepest] = [found, depthOf(found)];
      if (isOldest) return place.missing(miss, path);
      isOldest = !earlier;
      root = earlier ? earlier.root : ifJson(rootOf, row.input);
      earlier = earlier?.earlier;
    }
  };
  return guardRead(path, readAsItLastWas, scope, true);
}

/** Spares plain text the cost of a thrown error. */
function startsAsContainer(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  while (at < end && isSpace(bytes[at]!)) at++;
  return bytes[at] === OPEN_BRACE || bytes[at] === OPEN_BRACKET;
}

type WriteField = (row: Row, node: JsonNode) => void;

export function fieldWriter(path: FieldPath, scope: Scope): WriteField {
  const put = plainWriter(path, scope);
  const guard = guardPut(path, scope);
  if (!guard) return put;
  return (row, node) => {
    guard(row);
    put(row, node);
  };
}

/** Puts a value, unless it is MISSING, in each of many fields, of which none overlaps another. */
export function fieldsWriter(
  paths: readonly FieldPath[],
  scope: Scope,
): (row: Row, nodes: readonly JsonNode[]) => void {
  const all = new PutAll(
    scope.json,
    paths.map((path) => segmentsOf(path, scope) as NameSegment[]),
  );
  const writers = paths.map((path) => fieldWriter(path, scope));
  const isGuarded = paths.some((path) => mayBeAmbiguous(path, scope));
  const hasRootName = rootNameTest('value', scope, 'exact');
  return (row, nodes) => {
    if (row.form === 'tombstone' || nodes.every((node) => node === MISSING)) return;
    const root = isGuarded && hasRootName(row.root()) ? MISSING : all.put(row.root(), nodes);
    if (root !== MISSING) return row.setRoot(root);
    nodes.forEach((node, index) => node === MISSING || writers[index]!(row, node));
  };
}

/** For a path that was just read, and so is known to have one meaning. */
export function plainWriter(path: FieldPath, scope: Scope): WriteField {
  if (path.root !== 'value') return partWriter(path, scope);
  const place = new JsonPath(scope.json, segmentsOf(path, scope));
  return (row, node) => {
    if (row.form === 'tombstone') return;
    row.setRoot(path.steps.length === 0 ? node : place.put(row.root(), node));
  };
}

/** Stored, it would be the line `null`, which is neither a record nor a tombstone. */
export function refuseNullValue({ json }: Scope, node: JsonNode, step: string): void {
  if (!json.isAbsent(node)) return;
  throw new PenstockError('record.missing-field', `${step} would make the whole value null`);
}

interface Editing {
  reach: Reach;
  changeOf?: (field: string) => NodeEdit;
  /** Replaces the usual check that each path has one meaning. */
  guard?: Edit | undefined;
  editorOf?: (targets: PathEdit[]) => { apply: NodeEdit };
}

/** Changes each field that is there: any number in the value, or one other part of the record. */
export function fieldsEditor(paths: readonly FieldPath[], scope: Scope, editing: Editing): Edit {
  const { reach, changeOf, editorOf, guard = guardEdit(paths, scope, reach) } = editing;
  let unsought = paths.map((path) => sightingOf(path, scope));
  const targets = paths.map((path, index): PathEdit => {
    const sighting = unsought[index]!;
    const change = changeOf?.(path.text);
    return {
      segments: segmentsOf(path, scope, reach),
      reachesUnder: reachesUnder(path, reach),
      change(node) {
        sighting.isFound = true;
        return change ? change(node) : node;
      },
    };
  });
  const edit =
    paths[0]!.root === 'value'
      ? valueEditor(editorOf?.(targets) ?? new Editor(scope.json, targets), scope)
      : partEditor(paths[0]!, targets[0]!.change, scope, reach);
  return (row) => {
    guard?.(row);
    edit(row);
    if (unsought.length === 0 || row.form === 'tombstone') return;
    for (const sighting of unsought) sighting.isSought = true;
    unsought = [];
  };
}

function valueEditor(editor: { apply: NodeEdit }, scope: Scope): Edit {
  const readWhole = wholeReader(scope);
  return (row) => {
    if (row.form === 'tombstone') return;
    const root = readWhole(row);
    const changed = editor.apply(root);
    if (changed === MISSING) return row.setBytes(null);
    if (changed === root) return;
    refuseNullValue(scope, changed, 'The step');
    row.setRoot(changed);
  };
}
