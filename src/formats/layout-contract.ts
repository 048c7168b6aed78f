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
  /** The blocks are spooled, framed, to a scratch file, which a worker compresses whole. */
  isSpooled?: boolean;
  /** Set if a worker encodes the blocks, this many bytes at a time. */
  groupBytes?: number;
  /**
   * A row's variant is a header that depends on what its worker saw before. Reading the row again
   * does not find it, so the log records an `Original` for the file.
   */
  learnsHeader?: boolean;
  frame(variant: string): FileFrame;
}

/** What it takes to make a file with a learnt header again. */
export interface Original {
  header?: string | undefined;
  /** The header is only where each chunk starts from. */
  mayGrow?: boolean;
  /** Offsets `[from, until)` inside the file's range whose rows went to other files. */
  gaps?: [number, number][] | undefined;
}

/** The variant of a row that is not in the file that is being made again. No header is empty. */
export const ELSEWHERE = '';
