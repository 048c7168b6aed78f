import type { Column } from '../columns/types.js';
import type { SchemaPrinter, TableStorage } from '../printing.js';
import type { CsvOutputSettings } from './settings.js';

export function csvPrinter(csv: CsvOutputSettings): SchemaPrinter {
  const declared = csv.columns?.map((name): Column => ({ name, type: { kind: 'string' } }));
  return {
    ...(declared && { columns: { kind: 'struct', fields: declared } }),
    declare({ fields, extra }, note) {
      const those = extra === undefined ? '' : `, as do those that ${extra} holds now`;
      note(`Once columns are listed, any other field makes a dead letter${those}`);
      const names = fields.map(({ name }) => name).filter((name) => name !== extra);
      return new Map(names.length > 0 ? [['csv', new Map([['columns', names]])]] : []);
    },
    isPositional: true,
    storage: (engine) => (engine === 'spark' ? sparkStorage(csv) : hiveStorage(csv)),
    typeOf: () => ({ name: 'STRING' }),
  };
}

function sparkStorage({ delimiter, header, nullText }: CsvOutputSettings): TableStorage {
  // Spark reads escapes in a separator once more.
  const sep = delimiter.replaceAll('\\', '\\\\');
  const options = { header: `${header}`, sep, escape: '"', multiLine: 'true' };
  return { name: 'CSV', options: { ...options, ...(nullText && { nullValue: nullText }) } };
}

/** Hive's default SerDe knows no quotes. This one takes a backslash for an escape, unless given another. */
function hiveStorage({ delimiter, header }: CsvOutputSettings): TableStorage {
  const notes = ['Hive ends a row at any line break, even in quotes, and reads null as its text'];
  if (delimiter.length > 1) notes.push('Hive needs a delimiter of one character');
  return {
    name: 'TEXTFILE',
    serde: 'org.apache.hadoop.hive.serde2.OpenCSVSerde',
    options: { separatorChar: delimiter, escapeChar: '\0' },
    ...(header && { properties: { 'skip.header.line.count': '1' } }),
    notes,
  };
}
