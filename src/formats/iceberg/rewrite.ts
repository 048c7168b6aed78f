// Merges data files into one. It reads and writes only through the functions that it is given.
import { sum } from '../../base/collections.js';
import { MiB } from '../../base/units.js';
import type { BuildingContext, Grouping } from '../format.js';
import { openDecompressors } from '../parquet/read/codecs.js';
import type { ParquetFile, RandomAccess } from '../parquet/read/file.js';
import { openCodec } from '../parquet/write/codecs.js';
import { DeletedRows, type Input, openFile, openRows } from './file-rows.js';
import type { FileTerms } from './file-terms.js';
import { FileWriter, type Write, type Written } from './file-writer.js';

/** Smaller row groups are joined, since readers pay for each. */
const COPIED_GROUP_BYTES = MiB;

export type { Input };

export interface RewritePlan extends FileTerms {
  /** The new file's `StructType`, as JSON. */
  columns: string;
  /** The source holds the position deletes and then the files, one after another. */
  deletes: Input[];
  files: Input[];
  /** In place of `deletes`, each file's deleted rows as bits. The others then keep their order. */
  masks?: Uint8Array[] | undefined;
}

export type Rewritten = Written;

/** Rows may change their order. */
export type Merge = (plan: RewritePlan, source: RandomAccess, write: Write) => Rewritten;

export async function openMerge(
  { groupBytes }: Pick<Grouping, 'groupBytes'>,
  { compression, level }: Pick<BuildingContext, 'compression' | 'level'>,
): Promise<Merge> {
  const codec = await openCodec(compression, level);
  const decompressors = await openDecompressors();

  return ({ columns, deletes, files, masks, ...terms }, source, write) => {
    let offset = 0;
    function next(input: Input): ParquetFile {
      const start = offset;
      offset += input.size;
      return openFile(input, (at, length, room) => source(start + at, length, room));
    }

    const deleted = new DeletedRows(files);
    for (const input of deletes) deleted.add(next(input), decompressors);
    const writer = new FileWriter(columns, { codec, groupBytes }, write);
    for (const [place, input] of files.entries()) {
      const file = next(input);
      const mask = masks?.[place] ?? deleted.of(input.path);
      const reader = openRows(
        file,
        writer.table,
        { ...terms, keepsAlike: true },
        mask,
        decompressors,
      );
      const copy = input.size >= COPIED_GROUP_BYTES ? writer.copierOf(file) : undefined;
      for (const [group, { columns: chunks }] of file.metadata.row_groups.entries()) {
        const size = sum(chunks, ({ meta_data }) => Number(meta_data?.total_compressed_size));
        if (copy && size >= COPIED_GROUP_BYTES && !reader.hasDeletes(group)) {
          if (masks) writer.endGroup();
          copy(group);
        } else {
          for (const batches = reader.read(group); !batches.next().done;) writer.relieve();
        }
      }
    }
    return writer.finish();
  };
}
