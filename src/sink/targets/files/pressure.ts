import { sum } from '../../../base/collections.js';
import { type Arena, costOf } from '../../../base/bytes/arena.js';
import type { Block } from '../../../worker/contract.js';
import type { BlockLedger } from './part-buffer.js';
import type { PartFile } from './part-file.js';
import type { Checkpointer } from '../../checkpointer.js';
import type { SinkLoad } from '../../sink.js';
import { Scratch } from './scratch.js';
import type { OpenFiles } from './open-files.js';

/** Files that may gather before a checkpoint comes early. It bounds memory and an entry's size. */
const MAX_OPEN_FILES = 10_000;
const MAX_STAGED_FILES = 1.5 * MAX_OPEN_FILES;
/** Relief goes this far below a limit, so that it is not needed again at the next block. */
const RELIEF = 0.8;

/** Fills the files of one partition. */
export interface Filler {
  readonly filling: OpenFiles;
  /** Files that are not visible yet. */
  readonly stagedFiles: number;
  readonly checkpointer: Pick<Checkpointer, 'commitSoon'>;
}

/** One pipeline's use of the sink's memory, files and scratch space. */
export class SinkAccount implements BlockLedger {
  readonly writers = new Set<Filler>();
  filling = 0;
  /** What a byte that is filling counts as. */
  weight = 1;
  private released = 0;

  constructor(
    readonly arena: Arena,
    readonly scratch: Scratch,
    readonly onChange: () => void,
  ) {}

  /** Reports its load once in each turn that changes it. */
  static reporting(
    arena: Arena,
    scratchDir: string,
    seal: Scratch['seal'],
    onLoad: (load: SinkLoad) => void,
  ): SinkAccount {
    let due: NodeJS.Immediate | undefined;
    const onChange = (): void => {
      due ??= setImmediate(() => {
        due = undefined;
        onLoad(account.load);
      });
    };
    const account = new SinkAccount(arena, new Scratch(scratchDir, seal, onChange), onChange);
    return account;
  }

  get load(): SinkLoad {
    const stagedFiles = sum(this.writers, (writer) => writer.stagedFiles);
    return {
      absorbed: this.released + this.filling,
      stalled: stagedFiles > MAX_STAGED_FILES || this.scratch.closedBytes > this.scratch.limitBytes,
    };
  }

  adopt(cost: number): void {
    this.released -= cost;
  }

  hold(cost: number): void {
    this.filling += cost;
    this.onChange();
  }

  ship(cost: number): void {
    this.filling -= cost;
    this.onChange();
  }

  release(cost: number): void {
    this.released += cost;
    this.onChange();
  }

  /** Frees blocks that no file will take. */
  drop(blocks: Block[]): void {
    for (const { lease } of blocks) {
      this.arena.free(lease);
      this.release(costOf(lease));
    }
  }
}

/** Keeps the files that are filling inside their limits, at the cost of smaller parts or files. */
export class Pressure {
  readonly accounts = new Set<SinkAccount>();

  constructor(readonly fillingLimit: number) {}

  /** To be called after `account` has grown. */
  relieve(account: SinkAccount): void {
    this.relieveMemory();
    relieveScratch(account);
    relieveFileCount(account);
  }

  private relieveMemory(): void {
    const filling = (): number => sum(this.accounts, (account) => account.filling * account.weight);
    if (filling() <= this.fillingLimit) return;
    for (const { file, stage } of largestFirst(this.accounts, (file) => file.pendingCost)) {
      if (file.canShip) file.ship();
      else stage.roll(file, 'memory');
      if (filling() <= this.fillingLimit * RELIEF) return;
    }
  }
}

function relieveScratch(account: SinkAccount): void {
  const { openBytes, limitBytes } = account.scratch;
  if (openBytes <= limitBytes) return;
  // A file whose rows are still being encoded closes its spool only later.
  let excess = openBytes - limitBytes * RELIEF;
  const spooled = ({ target }: PartFile): number => target.spooledBytes ?? 0;
  for (const { file, stage } of largestFirst([account], spooled)) {
    if (excess <= 0) return;
    excess -= spooled(file);
    stage.roll(file, 'scratch');
  }
}

function relieveFileCount({ writers }: SinkAccount): void {
  if (sum(writers, ({ filling }) => filling.count) <= MAX_OPEN_FILES) return;
  const fullest = [...writers].reduce((a, b) => (b.filling.count > a.filling.count ? b : a));
  fullest.checkpointer.commitSoon('file-count');
}

function largestFirst(
  accounts: Iterable<SinkAccount>,
  sizeOf: (file: PartFile) => number,
): { file: PartFile; stage: OpenFiles }[] {
  return [...accounts]
    .flatMap(({ writers }) => [...writers])
    .flatMap(({ filling: stage }) => stage.openFiles().map((file) => ({ file, stage })))
    .filter(({ file }) => sizeOf(file) > 0)
    .sort((a, b) => sizeOf(b.file) - sizeOf(a.file));
}
