/** Deeper values are kept as JSON text. Readers slow down sharply with each level of lists. */
export const MAX_COLUMN_DEPTH = 16;

/** A schema with this many columns, nested ones included, gets no more by inference. */
export const MAX_COLUMNS = 2000;

/** A nested object with more distinct names than this is taken for a map. */
export const MAX_STRUCT_FIELDS = 200;

/** What the lists and maps of one row may fill. A reader takes hundreds of MiB for as many. */
const MAX_ROW_CELLS = 16_000_000;
// Each struct in a list takes a cell for every field, even if it is `{}`.
const CELLS_ALWAYS_ALLOWED = 4096;
const CELLS_PER_BYTE = 16;

export function cellsAllowed(rowBytes: number): number {
  return Math.min(CELLS_ALWAYS_ALLOWED + rowBytes * CELLS_PER_BYTE, MAX_ROW_CELLS);
}

/** Inference keeps each name several times, and the footer repeats it for every row group. */
export const MAX_NAME_LENGTH = 1000;

/** The names of one struct's columns. DuckDB, Spark and Hive all ignore their case. */
export class ColumnNames {
  private readonly taken: Set<string>;

  constructor(reserved: string[] = []) {
    this.taken = new Set(reserved.map((name) => name.toLowerCase()));
  }

  allows(name: string): boolean {
    if (name === '' || name.length > MAX_NAME_LENGTH || name.includes('\0')) return false;
    return !this.taken.has(name.toLowerCase());
  }

  /** Takes the name, unless no column can have it. */
  claim(name: string): boolean {
    if (!this.allows(name)) return false;
    this.taken.add(name.toLowerCase());
    return true;
  }
}
