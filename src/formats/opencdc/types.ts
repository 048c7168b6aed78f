/** Conduit has no `truncate`. It comes only from Debezium and Canal. */
export const OPERATIONS = ['create', 'update', 'delete', 'snapshot', 'truncate'] as const;
export type Operation = (typeof OPERATIONS)[number];

/** A row or a key with named fields. */
export type StructuredData = Record<string, unknown>;

/** Raw data is read as a Buffer. It may also be set to a string, which stands for its UTF-8. */
export type OpenCdcData = StructuredData | Buffer | string;

/** One change to one entity, as Conduit's connectors describe it. */
export interface OpenCdcRecord<Row = OpenCdcData, Key = OpenCdcData> {
  /** The source's own mark for the record, in base64. */
  readonly position: string | null;
  operation: Operation;
  metadata: Record<string, string>;
  key: Key | null;
  payload: {
    /** The row before an update or a delete, if the source knows it. */
    before: Row | null;
    /** Null for a delete. */
    after: Row | null;
  };
}
