import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import * as View from '../../base/json/view.js';
import { inSetting } from '../../base/setting-error.js';
import { compileExpression } from '../expressions/compile.js';
import { fieldsIn, shown } from '../expressions/tree.js';
import { parseFieldPath, type FieldPath } from '../fields/field-path.js';
import {
  fieldReader,
  fieldsWriter,
  fieldWriter,
  type ReadField,
  type Scope,
} from '../fields/fields.js';
import { stringifyJson } from '../modules/exact-json.js';
import type { Row } from '../row.js';
import { parseTemplate } from '../fields/template.js';
import { FEW_PUTS, isPlainTarget, runsOf } from './runs.js';
import type { Assigned } from './settings.js';
import { type Edit, inPlace, type Step } from './step.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;

type Source = { from: string } | { expr: string } | { template: string } | { literal: unknown };

interface Assignment {
  path: FieldPath;
  source: Source;
}

export function setStep(assignments: Record<string, Assigned>, scope: Scope): Step {
  const entries = Object.entries(assignments).map(([name, assigned]): Assignment => {
    const isBare = typeof assigned !== 'object' || assigned === null || Array.isArray(assigned);
    return { path: parseFieldPath(name), source: isBare ? { literal: assigned } : assigned };
  });
  const runs = runsOf(entries, (entry) => ({
    kind: isPlainTarget(entry.path) ? 'plain' : undefined,
    changes: [entry.path],
    reads: inEntry(entry, (source) => fieldsRead(source, scope).map((one) => parseFieldPath(one))),
  }));
  return inPlace(
    runs.flatMap((run) =>
      run.length > FEW_PUTS ? assignAll(run, scope) : run.map((entry) => assign(entry, scope)),
    ),
  );
}

/** A mistake gets the entry's place in the config. */
function inEntry<Result>({ path, source }: Assignment, use: (source: Source) => Result): Result {
  return inSetting(['set', path.text, ...Object.keys(source)], () => use(source));
}

function fieldsRead(source: Source, scope: Scope): string[] {
  if ('from' in source) return [source.from];
  if ('expr' in source) return fieldsIn(scope.treeOf(source.expr));
  const parts = 'template' in source ? parseTemplate(source.template) : [];
  return parts.flatMap((part) => ('placeholder' in part ? part.placeholder : []));
}

function assign(entry: Assignment, scope: Scope): Edit {
  const { path } = entry;
  const put = fieldWriter(path, scope);
  const isWholeValue = path.root === 'value' && path.steps.length === 0;
  const read = inEntry(entry, (source) =>
    (isWholeValue ? wholeValueReader : readerOf)(source, scope),
  );
  return (row) => {
    const node = read(row);
    if (node !== MISSING) put(row, node);
  };
}

function assignAll(run: readonly Assignment[], scope: Scope): Edit {
  const put = fieldsWriter(
    run.map(({ path }) => path),
    scope,
  );
  const readers = run.map((entry) => inEntry(entry, (source) => readerOf(source, scope)));
  return (row) =>
    put(
      row,
      readers.map((read) => read(row)),
    );
}

/** Null would be stored as a row, and so would the old value if the new one is missing. */
function wholeValueReader(source: Source, scope: Scope): ReadField {
  if ('literal' in source && source.literal === null) {
    const message = 'the whole value cannot be set to null. To drop records, use `filter`';
    throw new PenstockError('config.transform', message);
  }
  const read = readerOf(source, scope);
  if ('literal' in source || 'template' in source) return read;
  const name = 'from' in source ? source.from : shown(source.expr);
  return (row) => {
    const node = read(row);
    if (row.form === 'tombstone' || !scope.json.isAbsent(node)) return node;
    throw new PenstockError(
      'record.missing-field',
      `${name} is ${node === MISSING ? 'missing' : 'null'}, so it cannot be the whole value. ` +
        'Drop such records with `filter`, or give this step a `when`',
    );
  };
}

function readerOf(source: Source, scope: Scope): ReadField {
  if ('from' in source) return fieldReader(parseFieldPath(source.from), scope);
  if ('expr' in source) return compileExpression(source.expr, scope);
  if ('template' in source) return templateReader(source.template, scope);
  const node = scope.json.addJsonText(stringifyJson(source.literal));
  return () => node;
}

function templateReader(template: string, scope: Scope): ReadField {
  const { json } = scope;
  const text = new ByteWriter(template.length);
  const writers = parseTemplate(template).map((part): ((row: Row) => void) => {
    if ('literal' in part) {
      const bytes = Buffer.from(part.literal);
      return () => text.copy(bytes);
    }
    const read = fieldReader(parseFieldPath(part.placeholder), scope);
    return (row) => {
      const node = read(row);
      if (node !== MISSING) return json.writeText(node, text);
      throw new PenstockError(
        'record.missing-field',
        `The template needs ${part.placeholder}, which the record lacks`,
      );
    };
  });
  return (row) => {
    if (row.form === 'tombstone') return MISSING;
    text.reset(KEPT_BUFFER_BYTES);
    for (const write of writers) write(row);
    return json.addString(text.buffer, 0, text.length);
  };
}
