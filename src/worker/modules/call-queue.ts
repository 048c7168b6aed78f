// A record's rows live in buffers that the next record reuses, so none can wait for its result. A
// scout therefore goes ahead through the same chunk, runs the steps up to the module, and starts the
// calls. The processor follows as usual, and finds each call under way.
import { MiB } from '../../base/units.js';
import type { ChunkInput, ChunkOutput, Processor } from '../contract.js';
import type { Row, Rows } from '../row.js';
import type { Step } from '../steps/step.js';
import { NOT_IN_MODULE, type LoadedModule, type Started } from './load.js';

/** Of the records in calls, whose objects take several times as much. */
const MAX_HELD_BYTES = 16 * MiB;
const STOPPED = new Error('No more calls are wanted');
const NOTHING = { bytes: new Uint8Array() };

interface Call extends Started {
  /** Its record's, in the chunk. Offsets can repeat. */
  place: number;
  offset: number;
  bytes: number;
}

/** The calls of one module that have been started and not yet taken, in the order of their rows. */
export class CallQueue {
  /** No call is started for a further record. */
  isClosed = false;
  private readonly calls: Call[] = [];
  private bytes = 0;
  private lastStarted = -1;
  /** The place that the processor has reached. */
  private wanted = -1;
  private isScouting = false;
  private progress: Float64Array = new Float64Array(1);
  private wakeScout: (() => void) | undefined;
  private wakeProcessor: (() => void) | undefined;

  constructor(private readonly concurrency: number) {}

  /** Runs `process` behind the scout, and leaves no call under way. */
  async run(
    scout: Processor,
    chunk: ChunkInput,
    process: () => Promise<ChunkOutput>,
  ): Promise<ChunkOutput> {
    const until = Math.min(chunk.until, chunk.oneByOneFrom ?? Infinity);
    this.progress = chunk.progress;
    this.isClosed = false;
    this.isScouting = true;
    this.lastStarted = this.wanted = -1;
    const scouting = scout
      .process({ ...chunk, until, progress: new Float64Array(2) }, () => NOTHING)
      // The processor meets any fault itself, and makes the calls that the scout did not.
      .catch(() => undefined)
      .then(() => {
        this.isScouting = false;
        this.wakeProcessor?.();
      });
    try {
      return await process();
    } finally {
      this.isClosed = true;
      this.wanted = Infinity;
      this.wakeScout?.();
      while (this.calls.length > 0) await this.dropFirst();
      await scouting;
    }
  }

  /** Closes the queue. Returns whether calls have been started for records from `place` on. */
  close(place: number): boolean {
    this.isClosed = true;
    return this.lastStarted >= place;
  }

  /** The scout's step. */
  starter(module: LoadedModule): Step {
    const start = (row: Row): Promise<void> | undefined => {
      const { place, reader } = row.input;
      if (this.isClosed && place > this.lastStarted) throw STOPPED;
      if (place < this.wanted) return undefined;
      if (this.calls.length >= this.concurrency || this.bytes >= MAX_HELD_BYTES) {
        return new Promise<void>((resolve) => (this.wakeScout = resolve)).then(() => start(row));
      }
      const { offset, recordLength: bytes } = reader;
      const before = this.progress[0]!;
      this.progress[0] = offset;
      this.calls.push({ ...module.start(row), place, offset, bytes });
      if (before !== NOT_IN_MODULE) this.progress[0] = before;
      this.bytes += bytes;
      this.lastStarted = place;
      this.wakeProcessor?.();
      return undefined;
    };
    return start;
  }

  /** The processor's step. */
  taker(module: LoadedModule): Step {
    return async (row: Row, outputs: Rows): Promise<void> => {
      const { calls } = this;
      const { place } = row.input;
      this.wanted = place;
      while (calls.length > 0 ? calls[0]!.place < place : this.isScouting) {
        // Those are of a record that failed before all of its rows got here.
        if (calls.length > 0) await this.dropFirst();
        else await new Promise<void>((resolve) => (this.wakeProcessor = resolve));
      }
      const call = calls[0];
      if (call?.place !== place) return module.step(row, outputs);
      this.progress[0] = call.offset;
      try {
        await module.finish(row, call, outputs);
      } finally {
        this.removeFirst();
      }
    };
  }

  private async dropFirst(): Promise<void> {
    const { offset, result } = this.calls[0]!;
    this.progress[0] = offset;
    await Promise.allSettled([result]);
    this.removeFirst();
  }

  /** While any call is under way the watchdog must be on, so it is shown the oldest. */
  private removeFirst(): void {
    this.bytes -= this.calls.shift()!.bytes;
    this.progress[0] = this.calls[0]?.offset ?? NOT_IN_MODULE;
    this.wakeScout?.();
  }
}
