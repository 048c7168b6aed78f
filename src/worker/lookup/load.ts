import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { SettingError } from '../../base/setting-error.js';
import { MiB } from '../../base/units.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { JSON_NUMBER, survivesDouble } from '../../base/json/numbers.js';
import { excerpt } from '../../formats/columns/values.js';
import type { PipelineFiles } from '../../formats/pipeline-files.js';
import { parseFieldPath } from '../fields/field-path.js';
import { readCsv } from './csv.js';
import { readJsonLines } from './json-lines.js';
import type { LookupSettings } from './settings.js';
import type { LookupRow, LookupTable, Refuse } from './table.js';

/** Every worker holds a copy. */
const MAX_FILE_BYTES = 32 * MiB;
const MAX_TABLE_BYTES = 128 * MiB;
const MAX_ROWS = 1_000_000;
const MAX_COLUMNS = 1000;

/** Reads a lookup's file, and refuses one that could give a record the wrong row. */
export async function loadTable(
  settings: LookupSettings,
  files: PipelineFiles,
): Promise<LookupTable> {
  const { file, charset, types } = settings;
  const { root, steps } = parseFieldPath(settings.key);
  const column = settings.column ?? steps.findLast((step) => typeof step === 'string') ?? root;
  const refuse: Refuse = (line, why) =>
    new SettingError('config.lookup', `${file}:${line}: ${why}`, { path: ['lookup', 'file'] });
  if (/\.(xlsx?|ods|numbers)$/i.test(file)) throw refuse(1, 'save the sheet as CSV');
  const text = await files.read(file, { maxBytes: MAX_FILE_BYTES, charset }).catch((cause) => {
    if (charset || !hasCode(cause, 'config.encoding')) throw cause;
    const message = `${messageOf(cause)}, or set \`charset\`, such as gbk or windows-1252`;
    throw new PenstockError('config.encoding', message, { cause });
  });

  if (text.trim() === '') throw refuse(1, 'the file is empty');
  if (/^\s*\[\s*\{/.test(text)) {
    throw refuse(1, "expected an object on each line, not an array. `jq -c '.[]'` converts it");
  }

  const builder = new TableBuilder(refuse);
  const add = (entry: LookupRow): void => builder.add(entry);
  if (!/\.(nd)?jsonl?$/i.test(file) && !/^\s*\{/.test(text)) {
    readCsv(text, column, types ?? {}, add, refuse);
  } else if (types) {
    throw refuse(1, '`types` is for CSV; JSON has its own');
  } else {
    readJsonLines(text, column, add, refuse);
  }
  return builder.finish(Object.keys(types ?? {}).filter((name) => types![name] === 'number'));
}

/** What a column has besides nulls and small integers. */
const Holds = { Fraction: 1, NoDouble: 2 } as const;

function holdsOf(json: string): number {
  if (json === 'null') return 0;
  if (!JSON_NUMBER.test(json) || !survivesDouble(json)) return Holds.NoDouble;
  return /[.e]/i.test(json) ? Holds.Fraction : 0;
}

class TableBuilder {
  private readonly places = new Map<string, number>();
  private readonly rows = new ByteWriter();
  private readonly starts = [0];
  private readonly lines: number[] = [];
  private readonly columns = new Map<string, number>();

  constructor(private readonly refuse: Refuse) {}

  add({ line, key, members }: LookupRow): void {
    const { places, rows, starts, columns, refuse } = this;
    const row = `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join()}}`;
    const earlier = places.get(key);
    if (earlier !== undefined) {
      if (rows.buffer.toString('utf8', starts[earlier], starts[earlier + 1]) === row) return;
      throw refuse(
        line,
        `the key "${excerpt(key)}" has other values on line ${this.lines[earlier]}`,
      );
    }
    places.set(key, places.size);
    rows.text(row);
    starts.push(rows.length);
    this.lines.push(line);
    for (const [name, json] of members) columns.set(name, (columns.get(name) ?? 0) | holdsOf(json));
    if (places.size > MAX_ROWS || columns.size > MAX_COLUMNS || rows.length > MAX_TABLE_BYTES) {
      const limits = `${MAX_ROWS} rows, ${MAX_COLUMNS} columns or ${MAX_TABLE_BYTES / MiB} MiB as JSON`;
      throw refuse(line, `the table is over ${limits}. Ask a database, from a module`);
    }
  }

  /** @param numbers The columns that may get fractions later, in any case. */
  finish(numbers: string[]): LookupTable {
    const { places, rows, starts, columns } = this;
    // A file that is being written is often empty for a moment.
    if (places.size === 0) throw this.refuse(1, 'there are no rows');
    const declared = new Set(numbers.map((name) => name.toLowerCase()));
    const isDouble = (name: string, holds = columns.get(name)): boolean =>
      holds === Holds.Fraction || (holds === 0 && declared.has(name.toLowerCase()));
    return {
      places,
      rows: new Uint8Array(rows.view()),
      starts: Uint32Array.from(starts),
      columns: [...columns.keys()],
      doubles: [...columns.keys()].filter((name) => isDouble(name)),
    };
  }
}
