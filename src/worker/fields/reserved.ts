// `topic` is the record's, but in a value such as {"topic":"sports"} it may well be meant as the
// value's. To pick one would drop or change records without a word.
import { hasCode, PenstockError } from '../../base/errors.js';
import { Editor } from '../../base/json/edit.js';
import { nameSegment, type Segment } from '../../base/json/names.js';
import { JsonPath } from '../../base/json/path.js';
import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import { ifJson } from '../../formats/decoder.js';
import { EXPLICIT, ROOTS, type FieldPath } from './field-path.js';
import type { Edit } from '../steps/step.js';
import { oncePer, reachesUnder, rootOf, segmentsOf } from './scope.js';
import type { Reach, ReadField, Scope } from './scope.js';

type Test = (root: JsonNode) => boolean;
type Values = Record<'now' | 'atFirst', ReadField>;

const ESCAPED_LETTER = Buffer.from('\\u00');

/** Whether a record's value could give the path a second meaning. */
export function mayBeAmbiguous(path: FieldPath, { hasFields }: Scope): boolean {
  return hasFields && !path.isBare && !path.isExplicit;
}

/**
 * Refuses a value that gives the path another meaning, unless both read the same.
 * `seesSource`: the value as it came counts too.
 */
export function guardRead(
  path: FieldPath,
  read: ReadField,
  scope: Scope,
  seesSource = false,
): ReadField {
  if (!mayBeAmbiguous(path, scope)) return read;
  const { json } = scope;
  const values = valuesOf(path, scope, 'exact');
  const hasRival = rivalTest(path, scope, 'exact');
  const rival = new JsonPath(json, rivalSegments(path, scope, 'exact'));
  const textOf = json.remembered((node) =>
    node < 0 || json.kind(node) >= Kind.Array ? undefined : json.text(node),
  );
  const mayHave = json.remembered(glance(path, scope));
  const isRival: Test = (root) => json.isObject(root) && mayHave(root) && hasRival(root);
  return (row) => {
    let root = values.now(row);
    if (!isRival(root)) {
      if (!seesSource || !row.edited || !isRival((root = values.atFirst(row)))) return read(row);
    }
    const own = ifJson(read, row);
    const text = textOf(own);
    if (text === undefined || text !== textOf(rival.find(root))) throw ambiguous(path);
    return own;
  };
}

/** Refuses a value that gives one of the paths, which share their root, another meaning. */
export function guardEdit(
  paths: readonly FieldPath[],
  scope: Scope,
  reach: Reach,
  testOf = (path: FieldPath): Test => rivalTest(path, scope, reach),
): Edit | undefined {
  const doubtful = paths.filter((path) => mayBeAmbiguous(path, scope));
  const [first] = doubtful;
  if (!first) return undefined;
  const values = valuesOf(first, scope, reach);
  const hasRootName = rootNameTest(first.root, scope, reach);
  const tests = doubtful.map(testOf);
  return (row) => {
    const root = values.now(row);
    if (!hasRootName(root)) return;
    const index = tests.findIndex((test) => test(root));
    if (index >= 0) throw ambiguous(doubtful[index]!);
  };
}

/** Whether a value has a field with the name of a root, as any ambiguity needs. */
export function rootNameTest(name: string, scope: Scope, reach: Reach): Test {
  const { json } = scope;
  const hasName = probe([nameSegment(json, name, reach === 'any')], scope, true);
  return (root) => root !== MISSING && json.kind(root) >= Kind.Array && hasName(root);
}

/** For a field that is to be made, it is enough that the value has the object to make it in. */
export function guardPut(path: FieldPath, scope: Scope): Edit | undefined {
  return guardEdit([path], scope, 'exact', () => {
    const hasRival = rivalTest(path, scope, 'exact');
    const hasHolder = holderTest(path, scope);
    const own = new JsonPath(scope.json, segmentsOf(path, scope));
    const isMade: Test = (root) => path.root !== 'value' || own.find(root) < 0;
    return (root) =>
      scope.json.isObject(root) &&
      (hasRival(root) || (!isPrefixed(path) && hasHolder(root) && isMade(root)));
  });
}

/** For `flatten`, which could mean the value's own field only if that is an object. */
export function guardObject(path: FieldPath, scope: Scope): Edit | undefined {
  if (path.steps.length > 0) return guardEdit([path], scope, 'exact');
  return guardEdit([path], scope, 'exact', () => holderTest(path, scope));
}

function holderTest(path: FieldPath, { json }: Scope): Test {
  const holder = new JsonPath(json, [nameSegment(json, path.root)]);
  return (root) => json.isObject(holder.find(root));
}

/** As in `value.key`, where the prefix is needed, and so is what it is taken for first. */
function isPrefixed({ root, steps }: FieldPath): boolean {
  return root === 'value' && ROOTS.some((name) => name === steps[0]);
}

function rivalSegments(path: FieldPath, scope: Scope, reach: Reach): Segment[] {
  return [nameSegment(scope.json, path.root, reach === 'any'), ...segmentsOf(path, scope, reach)];
}

function rivalTest(path: FieldPath, scope: Scope, reach: Reach): Test {
  const segments = rivalSegments(path, scope, reach);
  const hasRival = probe(segments, scope, reachesUnder(path, reach));
  if (!isPrefixed(path)) return hasRival;
  const hasOwn = probe(segments.slice(1, 2), scope, true);
  return (root) => hasRival(root) && !hasOwn(root);
}

/** Most objects are cleared by the first two letters of their names. */
function glance({ root }: FieldPath, { json }: Scope): Test {
  const [first, second] = Buffer.from(root);
  const whole = nameSegment(json, root);
  return (object) => {
    if (!json.mayHaveDots(object)) return json.member(object, whole) !== MISSING;
    for (let i = json.count(object) - 1; i >= 0; i--) {
      const name = json.nameAt(object, i);
      const bytes = json.bytesOf(name);
      const at = json.start(name) + 1;
      if ((bytes[at] === first && bytes[at + 1] === second) || json.isEscaped(name)) return true;
    }
    return false;
  };
}

/** Whether an edit would reach anything, or would refuse a string of JSON on its way. */
function probe(segments: Segment[], { json }: Scope, reachesUnder: boolean): Test {
  const remover = new Editor(json, [{ segments, reachesUnder, change: () => MISSING }]);
  return (root) => {
    const mark = json.open();
    try {
      return remover.apply(root) !== root;
    } catch (error) {
      if (!hasCode(error, 'record.wrong-type')) throw error;
      json.abandon(mark);
      return true;
    }
  };
}

function ambiguous({ text, root, steps }: FieldPath): PenstockError {
  const own =
    root !== 'value' ? "the Kafka record's" : steps.length ? 'the top level' : 'the whole value';
  return new PenstockError(
    'record.ambiguous-field',
    `${text} has two meanings, as the value has a field named ${root}. Write value.${text} for ` +
      `that field, or ${EXPLICIT}${text} for ${own}`,
  );
}

/** Gives a row's value, or MISSING. Bytes are parsed only if the root's name could be in them. */
function valuesOf(path: FieldPath, { json }: Scope, reach: Reach): Values {
  // There is no use in looking if the value is parsed anyway, or if any case will do.
  const isParsed = reach === 'any' || (path.root === 'value' && path.steps.length > 0);
  const opening = Buffer.from(`"${path.root}`);
  const mayHaveName = (value: Buffer): boolean =>
    isParsed || value.includes(opening) || value.includes(ESCAPED_LETTER);
  const readSource: ReadField = ({ input }) => {
    const isWorthIt = input.decoded ?? (input.isScanned() || mayHaveName(input.text()));
    return isWorthIt ? ifJson(rootOf, input) : MISSING;
  };
  const atFirst = oncePer(json, (row) => row.input, readSource);
  const now: ReadField = (row) => {
    if (row.form !== 'bytes') return row.root();
    if (!row.edited) return atFirst(row);
    return mayHaveName(row.bytes.subarray(row.start, row.end)) ? ifJson(rootOf, row) : MISSING;
  };
  return { now, atFirst };
}
