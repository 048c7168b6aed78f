import type { SchemaElement } from 'hyparquet';
import { KiB } from '../../../base/units.js';
import type { Table, Vector } from '../../columns/table.js';
import { isScalar } from '../../columns/types.js';
import type { EncodedGroup } from '../../format.js';
import { schemaChanged } from '../../schema/changed.js';
import { ColumnWriter } from './column.js';
import type { Note } from './footer.js';
import type { Cells, SchemaPlace } from './levels.js';
import type { Page } from './pages.js';
import { storageOf } from './storage.js';
import type { Workspace } from './workspace.js';

/** The rows that make one page of each column. They stay in the processor's cache. */
const BATCH_BYTES = 512 * KiB;
/** A page has a fixed cost, which thousands of sparse columns would pay too often. */
const BATCH_BYTES_PER_COLUMN = 4 * KiB;
/** Narrow rows still get several groups, which readers skip or share out. */
export const MAX_ROW_GROUP_ROWS = 1_000_000;

export function batchBytesOf(table: Table): number {
  return Math.max(BATCH_BYTES, table.size * BATCH_BYTES_PER_COLUMN);
}

type Presence = 'OPTIONAL' | 'REQUIRED' | 'REPEATED';

/** A vector as a field of the file. */
interface Field {
  vector: Vector;
  presence: Presence;
  place: SchemaPlace;
  children: Field[];
  column: ColumnWriter | undefined;
}

/** Makes row groups of a table that is filled again and again. It holds them compressed. */
export class RowGroupWriter {
  /** Depth first, as the footer has them. */
  readonly elements: SchemaElement[] = [];
  /** In the open row group. */
  rows = 0;
  readonly columns: ColumnWriter[] = [];
  private readonly fields: Field[];
  private pages: Page[] = [];
  private note: Note = [];

  constructor(
    readonly table: Table,
    readonly isInt96: boolean,
    readonly workspace: Workspace,
  ) {
    const { name, children } = table.root;
    this.elements.push({ name, num_children: children.length });
    const place = { path: [], definition: 0, repetition: 0 };
    this.fields = children.map((child) => this.addField(child, presenceOf(child), place));
  }

  /** Empties the table into a page of each column. Throws `schema.changed` for a required null. */
  addPages(): void {
    const { table } = this;
    const rows = { count: table.rows, definitions: 0, repetitions: 0 };
    for (const field of this.fields) this.addPagesOf(field, rows);
    this.rows += table.rows;
    table.clear();
  }

  finishGroup(): void {
    const chunks = this.columns.map((column) => column.finishChunk(this.pages));
    this.note.push({ rows: this.rows, chunks });
    this.rows = 0;
  }

  /** The finished groups, which are valid until the next page. */
  drain(): EncodedGroup & { note: Note } {
    const { note, pages } = this;
    this.note = [];
    this.pages = [];
    return { pieces: this.workspace.builder.drain(pages), note };
  }

  private addPagesOf({ vector, presence, place, children, column }: Field, parent: Cells): void {
    const { leveller } = this.workspace;
    let cells = parent;
    if (presence === 'OPTIONAL') cells = leveller.optional(parent, vector, place);
    else if (presence === 'REPEATED') cells = leveller.repeated(parent, vector, place);
    else if (vector.count < vector.parent!.count) throw schemaChanged();
    column?.addPage(cells, vector);
    for (const child of children) this.addPagesOf(child, cells);
  }

  private addField(vector: Vector, presence: Presence, parent: SchemaPlace): Field {
    const { name, type, entry } = vector;
    const place = {
      path: [...parent.path, name],
      definition: parent.definition + Number(presence !== 'REQUIRED'),
      repetition: parent.repetition + Number(presence === 'REPEATED'),
    };
    const element: SchemaElement = { name, repetition_type: presence, field_id: type.id };
    this.elements.push(element);
    if (isScalar(type)) {
      const { physical, annotation } = storageOf(type, this.isInt96);
      Object.assign(element, { type: physical.name }, annotation);
      const column = new ColumnWriter(place, physical, type.kind !== 'json', this.workspace);
      this.columns.push(column);
      return { vector, presence, place, children: [], column };
    }

    element.num_children = vector.children.length;
    if (entry) {
      const kind = type.kind === 'map' ? 'MAP' : 'LIST';
      Object.assign(element, { converted_type: kind, logical_type: { type: kind } });
    }
    const children = vector.children.map((child) => this.addField(child, presenceOf(child), place));
    return { vector, presence, place, children, column: undefined };
  }
}

function presenceOf(vector: Vector): Presence {
  if (vector === vector.parent!.entry) return 'REPEATED';
  return vector.type.isRequired ? 'REQUIRED' : 'OPTIONAL';
}
