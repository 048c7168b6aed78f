import { CsvError, parse, type Options } from 'csv-parse/sync';
import { excerpt } from '../../formats/columns/values.js';
import { CONVERSIONS } from '../steps/convert.js';
import type { LookupSettings } from './settings.js';
import type { LookupRow, Refuse } from './table.js';

const DELIMITERS = [',', ';', '\t', '|'];
/** A title, a note or Excel's `sep=;` may come before the header. */
const MAX_HEADER_LINE = 20;
/** How Excel saves a long id whose last digits it has lost. */
const ROUNDED_ID = /^\d[.,]\d+E\+\d\d$/;

const FORMS = {
  boolean: 'true or false',
  integer: 'a whole number with no separators',
  number: 'a plain number, with a point for decimals',
};

interface Header {
  delimiter: string;
  line: number;
  names: string[];
  keyAt: number;
}

/** Calls `add` for each row that has a key. */
export function readCsv(
  text: string,
  column: string,
  types: NonNullable<LookupSettings['types']>,
  add: (entry: LookupRow) => void,
  refuse: Refuse,
): void {
  const header = DELIMITERS.map((one) => findHeader(text, one, column)).find(Boolean);
  if (!header) {
    const why = `expected a header with the column "${column}" and at least one more`;
    throw refuse(1, `${why}. If the keys are under another name, give it as \`column\``);
  }
  const { names, keyAt } = header;
  const repeated = names.find((name, at) => name !== '' && names.indexOf(name) < at);
  if (repeated) throw refuse(header.line, `two columns are named "${repeated}"`);
  const typeOf = new Map(
    Object.entries(types).map(([name, type]) => {
      const own = names[placeOf(name, names)];
      if (own) return [own, type];
      throw refuse(header.line, `\`types\` has "${name}", which is no column`);
    }),
  );

  function jsonOf(cell: string, name: string, line: number): string {
    const type = typeOf.get(name) ?? 'string';
    if (cell === '') return 'null';
    if (type === 'string') return JSON.stringify(cell);
    const json = CONVERSIONS[type](cell);
    if (json !== undefined) return json;
    throw refuse(line, `"${excerpt(cell)}" in the column "${name}" is not ${FORMS[type]}`);
  }

  let lastLine = header.line;
  const unclosed = (): Error =>
    refuse(lastLine + 1, 'a quoted cell is not closed, or goes on after its closing quote');

  function addRow(cells: string[], line: number): void {
    // A stray quote has paired with one in a later row.
    if (cells.some((cell) => /^".*\n/.test(cell))) throw unclosed();
    lastLine = line;
    const key = cells[keyAt];
    if (!key || line <= header!.line) return;
    if (cells.slice(names.length).some(Boolean)) {
      throw refuse(
        line,
        'there are more cells than the header has. Quote one that holds a delimiter',
      );
    }
    if (ROUNDED_ID.test(key)) {
      throw refuse(line, `a spreadsheet has rounded the key to ${key}. Format its column as text`);
    }
    const members: LookupRow['members'] = [];
    names.forEach((name, at) => {
      if (name !== '' && at !== keyAt) members.push([name, jsonOf(cells[at] ?? '', name, line)]);
    });
    add({ line, key, members });
  }

  try {
    eachRow(text, header.delimiter, addRow);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw unclosed();
  }
}

/** In any case, if no name has the same. */
function placeOf(name: string, names: string[]): number {
  if (names.includes(name)) return names.indexOf(name);
  return names.findIndex((one) => one.toLowerCase() === name.toLowerCase());
}

/** The first row that names the column and another. */
function findHeader(text: string, delimiter: string, column: string): Header | undefined {
  let header: Header | undefined;
  const look = (names: string[], line: number): void => {
    const keyAt = placeOf(column, names);
    if (keyAt >= 0 && names.filter(Boolean).length > 1)
      header ??= { delimiter, line, names, keyAt };
  };
  try {
    eachRow(text, delimiter, look, { to_line: MAX_HEADER_LINE });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
  }
  return header;
}

function eachRow(
  text: string,
  delimiter: string,
  take: (cells: string[], line: number) => void,
  options?: Pick<Options, 'to_line'>,
): void {
  parse(text, {
    ...options,
    delimiter,
    record_delimiter: '\n',
    // The library takes a tab for a space.
    trim: delimiter !== '\t',
    relax_column_count: true,
    relax_quotes: true,
    on_record(cells: string[], { lines }) {
      take(cells.map(plainCell), lines);
      return undefined;
    },
  });
}

/** `="007"` is how exports keep a spreadsheet from dropping zeros. */
function plainCell(cell: string): string {
  return cell.trim().replace(/^="(.*)"$/, '$1');
}
