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
  /** The framed blocks, or their groups, go to a scratch file, which a worker compresses whole. */
  isSpooled?: boolean;
  /** Set if a worker encodes the blocks, this many bytes at a time. */
  groupBytes?: number;
  frame(variant: string): FileFrame;
}
