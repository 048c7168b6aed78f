import t from 'tap';
import { Table } from '../../../../src/formats/columns/table.js';
import { openCodec } from '../../../../src/formats/parquet/write/codecs.js';
import { Masks } from '../../../../src/formats/iceberg/keys/delete-lists.js';
import { writeIndex } from '../../../../src/formats/iceberg/keys/key-index.js';
import { resolve } from '../../../../src/formats/iceberg/keys/resolve.js';
import { hasBit } from '../../../../src/formats/iceberg/row-bits.js';
import { columnsOf } from '../../../../src/formats/iceberg/types.js';
import { Random } from '../../../chaos/random.js';
import { MemoryDrawer } from '../../../support/memory-desk.js';
import { schemaOf } from '../../../support/table-files.js';

const COLUMNS = {
  topic: 'string',
  partition: 'int',
  offset: 'long',
  at: 'long',
  source: 'string',
  key: 'long',
};

// So many keys take several segments and slices, and some dozen pairs of them share a hash.
t.test('of 700,000 rows, exactly the last of each key stay', async (t) => {
  const dice = new Random(1);
  const drawer = new MemoryDrawer();
  const table = new Table(columnsOf(schemaOf(COLUMNS)), false);
  const [, , offsets, , , keys] = table.root.children;
  /** By key, the offset of its last row. */
  const last = new Int32Array(2 ** 20).fill(-1);
  const keyAt: number[] = [];
  const files = [100_000, 300_000, 300_000].map((records, place) => {
    const first = keyAt.length;
    for (let row = 0; row < records; row++) {
      // The first file is the table's, and has each key once.
      const key = place === 0 ? 10 * row : dice.between(0, last.length);
      offsets!.add(table.addRow());
      offsets!.values.long((last[key] = keyAt.push(key) - 1));
      keys!.add(row);
      keys!.values.long(key * 4_294_967_311);
    }
    const index = writeIndex(drawer, `index-${place}`, 7, [table]);
    return { path: `file-${place}`, records, index, rank: Math.min(place, 1), group: 0, first };
  });

  // The later file is looked at first.
  const marks = { truncated: new Map(), moved: new Map() };
  const task = { files: files.toReversed(), lists: [], marks, prefix: 'out' };
  const { deletes } = resolve(drawer, { codec: await openCodec('none', 1), groupBytes: 1e6 }, task);
  const { bits } = new Masks(drawer, files, [deletes.get(0)!.list]);
  let wrong = 0;
  for (const [place, { first, records }] of files.entries()) {
    for (let row = 0; row < records; row++) {
      wrong += Number(hasBit(bits[place]!, row) === (last[keyAt[first + row]!] === first + row));
    }
  }
  t.equal(wrong, 0);
});

t.test('in one commit, a row with no position loses to a move in another partition', async (t) => {
  const drawer = new MemoryDrawer();
  const fileOf = (rank: number, partition: number, position?: number) => {
    const table = new Table(columnsOf(schemaOf(COLUMNS)), false);
    const [, partitions, , positions, , keys] = table.root.children;
    partitions!.add(table.addRow());
    partitions!.values.int32(partition);
    keys!.add(0);
    keys!.values.long(1);
    if (position) positions!.add(0);
    if (position) positions!.values.long(position);
    const path = `file-${rank}-${partition}-${position}`;
    return { path, records: 1, index: writeIndex(drawer, path, 7, [table]), rank, group: 0 };
  };
  const encoding = { codec: await openCodec('none', 1), groupBytes: 1e6 };
  const stays = (partition: number, position?: number) => {
    const move = { ...fileOf(1, 0, position), removes: 'keys' as const, isMove: true };
    const marks = { truncated: new Map(), moved: new Map() };
    const task = { files: [move, fileOf(2, partition)], lists: [], marks, prefix: 'out' };
    return resolve(drawer, encoding, task).deletes.size === 0;
  };
  t.equal(stays(1, 20), false);
  t.equal(stays(0, 20), true, 'in the same partition, the later stays');
  t.equal(stays(1), true, 'as it does if the source has no positions at all');
});
