// A CREATE TABLE for Hive or Spark. Names come from records, so none may act as SQL.
import { UNPRINTABLE } from '../../base/printable.js';
import { ColumnNames } from '../../formats/columns/limits.js';
import { type ColumnType, isScalar, type StructType } from '../../formats/columns/types.js';
import type { Engine, SchemaPrinter, TableStorage } from '../../formats/printing.js';
import type { Folders } from './folders.js';

/** Clients split statements and fill in variables even inside quotes. */
const ACTS = new RegExp(String.raw`;|\$\{|${UNPRINTABLE.source}`, 'u');
const NOT_IN_HIVE = { column: /[.:,]/, field: /[^\p{L}\p{Nd}_]/u };
const HIVE_READS_FOLDERS = [
  '-- Each session needs these, to look inside the folders.',
  'SET mapreduce.input.fileinputformat.input.dir.recursive=true;',
  'SET hive.mapred.supports.subdirectories=true;',
];

export interface SqlTable {
  name: string;
  columns: StructType;
  folders: Folders;
}

export function sqlLines(table: SqlTable, printer: SchemaPrinter, engine: Engine): string[] {
  const storage = printer.storage(engine);
  const name = identifier(table.name.replace(/\W/g, '_'));
  const notes = [...(storage.notes ?? [])];
  const partitions = partitionsOf(table, engine, notes);
  const isNested = table.folders.isNested || partitions.length < table.folders.partitions.length;
  const columns = new Columns(printer, engine, notes).of(table.columns, partitions);
  const partitionColumns = partitions.map((one) => `${identifier(one)} STRING`);
  const partitionedBy = partitions.length
    ? [`PARTITIONED BY (${partitionColumns.join(', ')})`]
    : [];

  const clauses =
    engine === 'spark'
      ? [...sparkStorage(storage, isNested), ...partitionedBy]
      : [...partitionedBy, ...hiveStorage(storage)];
  const create = [
    `CREATE ${engine === 'hive' ? 'EXTERNAL ' : ''}TABLE ${name} (`,
    columns.map((column) => `  ${column}`).join(',\n'),
    ')',
    ...clauses,
    `LOCATION ${literal(table.folders.location)}`,
    ...pairs('TBLPROPERTIES', storage.properties),
  ];
  const comments = notes.map((note) => `-- ${note}.`);
  if (columns.length === 0) return [...comments, '-- No column is left for a table.'];
  const findPartitions = [
    '-- Run this again to find new folders.',
    // It would refuse every folder, once one has an escape such as %2F in its name.
    ...(engine === 'hive' ? ['SET hive.msck.path.validation=ignore;'] : []),
    `MSCK REPAIR TABLE ${name};`,
  ];
  return [
    ...comments,
    `${create.join('\n')};`,
    ...(partitions.length > 0 ? findPartitions : []),
    ...(engine === 'hive' && isNested ? HIVE_READS_FOLDERS : []),
  ];
}

function partitionsOf({ folders, columns }: SqlTable, engine: Engine, notes: string[]): string[] {
  const { partitions, isNested } = folders;
  if (partitions.length > 0 && isNested && engine === 'spark') {
    notes.push('Spark has partitions only if every folder of sink.path is name=value');
    return [];
  }
  const own = new Set(partitions.map((name) => name.toLowerCase()));
  const isAll = columns.fields.every(({ name }) => own.has(name.toLowerCase()));
  const odd = partitions.find((name) => !canName(name, engine, 'column'));
  if (odd !== undefined) notes.push(`${quoted(odd)} cannot name a partition here`);
  // A table needs a column that is no partition.
  return isAll || odd !== undefined ? [] : partitions;
}

/** Writes each column with its type, and notes what the engine cannot read as it is stored. */
class Columns {
  constructor(
    private readonly printer: SchemaPrinter,
    private readonly engine: Engine,
    private readonly notes: string[],
  ) {}

  of({ fields }: StructType, partitions: string[]): string[] {
    const folders = new ColumnNames();
    const taken = new ColumnNames();
    for (const name of partitions) folders.claim(name);
    for (const name of [...partitions, ...fields.map(({ name }) => name)]) taken.claim(name);

    return fields.flatMap(({ name, type }, index) => {
      const isFolder = partitions.length > 0 && name !== '' && !folders.allows(name);
      if (!this.printer.isPositional) {
        if (!isFolder) return this.field(name, type, name, 'column') ?? [];
        this.notes.push(`${quoted(name)} is read from the folder, as text, and not from the file`);
        return [];
      }
      if (!isFolder && canName(name, this.engine, 'column')) {
        return this.field(name, type, name, 'column')!;
      }
      let other = `column_${index + 1}`;
      while (!taken.claim(other)) other += '_';
      this.notes.push(`${quoted(name)} is named ${other} here`);
      return this.field(other, type, name, 'column')!;
    });
  }

  private field(name: string, type: ColumnType, path: string, place: Place): string | undefined {
    if (!canName(name, this.engine, place)) {
      return void this.notes.push(`${quoted(path)} is left out: rename it with a transform`);
    }
    const written = this.type(type, path);
    return written && `${identifier(name)}${place === 'field' ? ':' : ''} ${written}`;
  }

  private type(type: ColumnType, path: string): string | undefined {
    if (isScalar(type)) {
      const { name, note } = this.printer.typeOf(type, this.engine);
      if (note) this.notes.push(`${quoted(path)} ${name ? '' : 'is left out: '}${note}`);
      return name;
    }
    if (type.kind !== 'struct') {
      const element = this.type(type.element, `${path}.*`);
      return element && (type.kind === 'list' ? `ARRAY<${element}>` : `MAP<STRING, ${element}>`);
    }
    const fields = type.fields.flatMap(
      (field) => this.field(field.name, field.type, `${path}.${field.name}`, 'field') ?? [],
    );
    return fields.length > 0 ? `STRUCT<${fields.join(', ')}>` : undefined;
  }
}

type Place = keyof typeof NOT_IN_HIVE;

function canName(name: string, engine: Engine, place: Place): boolean {
  return name !== '' && !ACTS.test(name) && !(engine === 'hive' && NOT_IN_HIVE[place].test(name));
}

function sparkStorage({ name, options }: TableStorage, isNested: boolean): string[] {
  const all = { ...options, ...(isNested && { recursiveFileLookup: 'true' }) };
  return [`USING ${name}`, ...pairs('OPTIONS', all)];
}

function hiveStorage({ name, serde, options }: TableStorage): string[] {
  const format = serde ? [`ROW FORMAT SERDE ${literal(serde)}`] : [];
  return [...format, ...pairs('WITH SERDEPROPERTIES', options), `STORED AS ${name}`];
}

function pairs(keyword: string, values: Record<string, string> = {}): string[] {
  const all = Object.entries(values).map(([key, value]) => `${literal(key)} = ${literal(value)}`);
  return all.length > 0 ? [`${keyword} (${all.join(', ')})`] : [];
}

function identifier(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** Octal is the escape that every release of both engines reads alike. */
function literal(text: string): string {
  const octal = (one: string): string => `\\${one.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `'${text.replace(/[\\']/g, '\\$&').replace(/[;$]|[^ -~\x80-\uffff]/g, octal)}'`;
}

/** A name for a comment, in which some clients still look for quotes, semicolons and variables. */
function quoted(name: string): string {
  const escape = (one: string): string => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `"${name.replace(/[;$'"`\\\p{Cc}]/gu, escape)}"`;
}
