import type { PartitionSpec, Schema, TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import type { Store } from '../../../../stores/store.js';

/** One version of a table. */
export interface LoadedTable {
  metadata: TableMetadata;
  metadataUri: string;
}

/** The catalog may give its fields other ids. */
export interface NewTable {
  schema: Schema;
  spec: PartitionSpec;
  properties: Record<string, string>;
}

/**
 * Says which version of each table is current. A name has dots between its namespaces and the
 * table. Each call is one attempt, as a store's is, and rejects with `catalog.*` or `store.*`.
 */
export interface Catalog {
  /** Undefined if there is none. Rejects with `table.unsupported` for another format version. */
  load(name: string): Promise<LoadedTable | undefined>;
  /** Makes its namespace too. Does nothing if it exists, and rejects a name with `table.bad-name`. */
  create(name: string, table: NewTable): Promise<void>;
  /**
   * Applies a change that was made for `base`, whole or not at all. After undefined, which is for a
   * rival's commit, or a rejection, only `load` tells whether it is in force.
   */
  commit(name: string, base: LoadedTable, change: TableUpdate): Promise<LoadedTable | undefined>;
  /** For a table that has been loaded: its files, with whole URIs as keys. */
  storeOf(name: string): Promise<Store>;
  /** Undefined unless the service merges files and expires snapshots itself. */
  readonly keepsUp?: true | undefined;
  close(): void;
}
