// What a format tells `penstock files --schema`.
import type { ScalarType, StructType } from './columns/types.js';

export type Engine = 'hive' | 'spark';

/** YAML. A `Map` keeps any name, and in its place. */
export type Declaration = string | Declaration[] | Map<string, Declaration>;

/** The parts of a `CREATE TABLE` that say how files are read. */
export interface TableStorage {
  /** After Spark's `USING`, or Hive's `STORED AS`. */
  name: string;
  serde?: string;
  /** Spark's, or the SerDe's. */
  options?: Record<string, string>;
  properties?: Record<string, string>;
  notes?: string[];
}

export interface SqlType {
  /** Undefined if the engine cannot read the column at all. */
  name: string | undefined;
  note?: string;
}

export interface SchemaPrinter {
  /** Set if the settings give all columns, so that no schema is stored. */
  columns?: StructType;
  /** The settings under `sink` that declare these columns. `note` takes a comment of one line. */
  declare(columns: StructType, note: (text: string) => void): Map<string, Declaration>;
  /** Engines find a column by its place in a row, so its name is free and it cannot be left out. */
  isPositional: boolean;
  storage(engine: Engine): TableStorage;
  typeOf(type: ScalarType, engine: Engine): SqlType;
}
