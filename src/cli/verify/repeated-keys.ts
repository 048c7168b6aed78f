import { sum } from '../../base/collections.js';
import { withTemporaryFolder } from '../../base/temporary-folder.js';
import { MiB } from '../../base/units.js';
import type { TaskJob } from '../../formats/format.js';
import { keyOf } from '../../formats/iceberg/keyed.js';
import { currentSchema } from '../../formats/iceberg/metadata.js';
import { openRewriter } from '../../formats/iceberg/rewrite-job.js';
import { Scratch } from '../../sink/targets/files/scratch.js';
import { scratchDesk } from '../../sink/targets/table/keys/desk.js';
import { TableKeys } from '../../sink/targets/table/keys/table-keys.js';
import type { IcebergTable } from '../../sink/targets/table/table.js';

/** How many rows of the current snapshot would go if they all came again. It fetches every file. */
export async function countRepeatedKeys(table: IcebergTable): Promise<number> {
  const { metadata } = table;
  if (keyOf(currentSchema(metadata)).length === 0) return 0;
  const work = await openRewriter({ groupBytes: MiB }, { compression: 'zstd', level: 1 });
  const seal: Scratch['seal'] = (job) =>
    Promise.resolve({ ...work(job as TaskJob), lease: { bytes: Buffer.alloc(0) } });
  return withTemporaryFolder('verify', (folder) => {
    const keys = new TableKeys(table, scratchDesk(new Scratch(folder, seal, () => {})));
    return keys.withLive(metadata, async ({ data, deletes }) => {
      const indexes = await keys.indexesOf(metadata, data);
      const outcome = await keys.run('resolve', {
        files: data.map((file, place) => ({ ...file, index: indexes[place]!, rank: 1, group: 0 })),
        lists: await keys.listsOf(metadata, deletes),
        marks: { truncated: new Map(), moved: new Map() },
        prefix: keys.desk.newName(),
      });
      return sum(outcome.deletes.values(), ({ written }) => written.records);
    });
  });
}
