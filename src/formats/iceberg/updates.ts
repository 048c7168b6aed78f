// A change to a table's metadata, as the REST catalog spells it.
import type { Schema, Snapshot } from './metadata.js';

export type Requirement =
  | { type: 'assert-table-uuid'; uuid: string }
  | { type: 'assert-ref-snapshot-id'; ref: string; 'snapshot-id': bigint | null }
  | { type: 'assert-current-schema-id'; 'current-schema-id': number }
  | { type: 'assert-last-assigned-field-id'; 'last-assigned-field-id': number };

export type Update =
  | { action: 'add-schema'; schema: Schema; 'last-column-id': number }
  /** -1 is the one that was just added. */
  | { action: 'set-current-schema'; 'schema-id': number }
  | { action: 'add-snapshot'; snapshot: Snapshot }
  | { action: 'set-snapshot-ref'; 'ref-name': string; type: 'branch'; 'snapshot-id': bigint }
  | { action: 'remove-snapshots'; 'snapshot-ids': bigint[] }
  | { action: 'set-properties'; updates: Record<string, string> };

export interface TableUpdate {
  requirements: Requirement[];
  updates: Update[];
}
