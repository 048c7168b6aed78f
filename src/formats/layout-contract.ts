/** What the sink writes around one file's blocks. */
export interface FileFrame {
  head: Buffer;
  add(block: { rawBytes: number; crc32: number }): void;
  tail(): Buffer;
}

/** How the sink makes files of a format's blocks. */
export interface FileLayout {
  /** With its dot, or ''. */
  extension: string;
  /**
   * The blocks cannot simply be joined (zstd, Parquet). The sink spools them, framed, to a
   * scratch file, and a worker seals that into the real file.
   */
  sealed: boolean;
  frame(variant: string): FileFrame;
}
