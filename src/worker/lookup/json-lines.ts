import { isRecordError } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { JsonDocument } from '../../base/json/document.js';
import { jsonName, Kind } from '../../base/json/view.js';
import type { LookupRow, Refuse } from './table.js';

/** Calls `add` for each line, whose values keep their digits. */
export function readJsonLines(
  text: string,
  column: string,
  add: (entry: LookupRow) => void,
  refuse: Refuse,
): void {
  const json = new JsonDocument();
  const keyName = jsonName(column);
  const out = new ByteWriter();

  function entryOf(source: string, line: number): LookupRow {
    const root = json.parse(Buffer.from(source));
    if (!json.isObject(root)) throw refuse(line, 'expected a JSON object on each line');
    const key = json.member(root, keyName);
    if (json.isAbsent(key) || json.kind(key) >= Kind.Array) {
      const why = `expected text or a number under "${column}"`;
      throw refuse(line, `${why}. If the keys are under another name, give it as \`column\``);
    }
    const members = new Map<string, string>();
    for (let at = 0; at < json.count(root); at++) {
      out.length = 0;
      json.write(json.valueAt(root, at), out);
      members.set(json.text(json.nameAt(root, at)), out.view().toString());
    }
    members.delete(column);
    return { line, key: json.text(key), members: [...members] };
  }

  let line = 0;
  for (const [source] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
    line++;
    try {
      if (source.trim() !== '') add(entryOf(source, line));
    } catch (error) {
      if (!isRecordError(error)) throw error;
      throw refuse(line, `expected a JSON object on each line. ${error.message}`);
    }
  }
}
