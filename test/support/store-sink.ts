import type { Clock } from '../../src/base/clock.js';
import type { Arena } from '../../src/base/bytes/arena.js';
import type { FileLayout } from '../../src/formats/layout-contract.js';
import type { FilesPolicy } from '../../src/sink/targets/files/files-claim.js';
import { Pressure, SinkAccount } from '../../src/sink/targets/files/pressure.js';
import { Scratch } from '../../src/sink/targets/files/scratch.js';
import { FilesSink, type StoreSinkOptions } from '../../src/sink/targets/files/store-sink.js';

/** Files start with `head` and end with `tail` and their blocks' size, so a torn one shows. */
const FRAMED: FileLayout = {
  extension: '.txt',
  frame() {
    let size = 0;
    return {
      head: Buffer.from('head\n'),
      add: ({ rawBytes }) => void (size += rawBytes),
      tail: () => Buffer.from(`tail ${size}\n`),
    };
  },
};

/** These files are never spooled. */
const NO_SCRATCH = new Scratch(
  '',
  () => Promise.reject(new Error('nothing to seal')),
  () => {},
);

interface TestSinkOptions extends Pick<StoreSinkOptions, 'store' | 'onTrouble'> {
  clock: Clock;
  arena: Arena;
  policy: Omit<FilesPolicy, 'timeFolderOf'>;
  group?: string;
  rollBytes?: number;
  fillingLimit?: number;
  /** Turns `_SUCCESS` markers on, with no lateness and no idling. */
  positions?: StoreSinkOptions['positions'];
  /** In place of framed text. */
  parquet?: Pick<StoreSinkOptions, 'layouts' | 'schemaRules' | 'onSchema' | 'openTables'> & {
    scratch: Scratch;
  };
}

/** The real sink in this thread. */
export function testSink(options: TestSinkOptions) {
  const { store, onTrouble, clock, arena, policy, positions } = options;
  const { scratch = NO_SCRATCH, ...format } = options.parquet ?? {};
  const account = new SinkAccount(arena, scratch, () => {});
  const sink = new FilesSink({
    store,
    onTrouble,
    account,
    author: { group: options.group ?? 'group', config: 'config', clock },
    policy: { ...policy, timeFolderOf: (folder) => positions && folder },
    rollBytes: options.rollBytes ?? Infinity,
    success: { enabled: positions !== undefined, lateness: 0, idle: Infinity },
    layouts: { data: FRAMED, 'dead-letter': FRAMED },
    pressure: new Pressure(options.fillingLimit ?? Infinity),
    positions: positions ?? (async () => []),
    ...format,
  });
  return { sink, account };
}
