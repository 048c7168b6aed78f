// What a manifest says of a file. It is plain JSON, so it crosses threads and goes into log entries.

/** Penstock measures a file's first leaves, so that log entries and manifests stay small. */
export const MEASURED_COLUMNS = 100;

/** In base64, as the format serializes a single value for a bound. */
export type Serialized = string;

export interface ColumnMetrics {
  id: number;
  size?: number | undefined;
  /** With nulls and NaNs. */
  values?: number | undefined;
  nulls?: number | undefined;
  nans?: number | undefined;
  lower?: Serialized | undefined;
  upper?: Serialized | undefined;
}

export interface FileMetrics {
  columns: ColumnMetrics[];
  /** Where each row group starts. */
  splits?: number[] | undefined;
}

export interface DataFile extends FileMetrics {
  content: 'data' | 'position-deletes' | 'equality-deletes';
  /** A whole URI. */
  path: string;
  format: string;
  specId: number;
  /** A value for each field of the spec. */
  partition: (Serialized | null)[];
  records: number;
  size: number;
}
