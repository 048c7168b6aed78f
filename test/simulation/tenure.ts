import { backoffMs } from '../../src/base/retry.js';
import { type Failure, toFailure } from '../../src/base/errors.js';
import type { Writer } from '../../src/sink/sink.js';
import type { Daemon } from './daemon.js';
import { CHECKPOINT_MS } from './scenario.js';
import { TOPIC, type TopicPart } from './topic.js';

/**
 * One daemon's time with one partition: it claims, reads and mirrors offsets as the daemon's owner
 * does. It is ruder, though: when fenced, it claims again with no proof that it is still a member.
 */
export class Tenure {
  /** While it has a claim. */
  running = false;
  claiming = false;
  ended = false;
  private writer: Writer | undefined;
  private stored: number | undefined;
  private committing = false;
  private failures = 0;
  private onFinished: (() => void) | undefined;
  private cancelNext = () => {};

  constructor(
    readonly daemon: Daemon,
    readonly part: TopicPart,
  ) {
    this.next(10, () => this.claim());
  }

  /** Commits what has been read, as on a revoke or a shutdown. */
  finish(onFinished: () => void) {
    const end = () => {
      this.drop();
      onFinished();
    };
    if (this.ended || !this.running || this.onFinished) return end();
    this.onFinished = onFinished;
    this.cancelNext();
    this.writer!.finish().then(() => {
      this.daemon.world.scenario.saw('graceful finish', this.daemon.host.name);
      this.daemon.host.after(50, end);
    }, end);
  }

  drop() {
    this.ended = true;
    this.running = this.claiming = false;
    this.cancelNext();
    this.writer?.abandon();
  }

  private claim() {
    // An offset that is still on its way would let readers move files that look unpublished.
    if (this.committing) return this.next(50, () => this.claim());
    const { sink, host, world } = this.daemon;
    const { partition, start } = this.part;
    const writer = sink.writer(
      { topic: TOPIC, partition },
      {
        committed: ({ to, files }) => {
          for (const { rolled } of files) world.scenario.saw(`file ended by ${rolled}`, host.name);
          this.mirror(to);
        },
        failed: (failure) => this.recover(failure),
      },
    );
    this.writer = writer;
    this.claiming = true;
    writer.claim({ groupOffset: world.groupOffsets[partition], start }).then(
      ({ to }) => {
        if (this.ended) return;
        this.claiming = false;
        this.running = true;
        world.scenario.saw(world.holds(this) ? 'claim' : 'claim by a former member', host.name);
        this.mirror(to);
        void this.read(to);
      },
      (error: unknown) => this.recover(toFailure(error)),
    );
  }

  private async read(from: number) {
    const { daemon, part } = this;
    const { dice } = daemon.world.scenario;
    const { writer } = this;
    const delivery = await part.read(from, daemon);
    const isCurrent = () => this.running && !this.onFinished && this.writer === writer;
    if (delivery?.unknownTables) {
      return daemon.sink.tables!.admit(TOPIC, delivery.unknownTables).then(
        () => isCurrent() && this.next(1, () => void this.read(from)),
        (error: unknown) => isCurrent() && this.recover(toFailure(error)),
      );
    }
    const to = delivery?.to ?? from;
    const handOn = () => {
      const pause = dice.between(10, delivery ? 400 : 800);
      if (to < part.end) this.next(pause, () => void this.read(to));
      if (delivery) this.writer!.append(daemon.arena.keep(delivery));
    };
    // The schema may change while a worker has the chunk.
    if (isCurrent()) this.next(daemon.worker ? dice.between(0, 60) : 0, handOn);
  }

  private recover({ code, message, retryable }: Failure) {
    if (this.ended) return;
    const { host, world } = this.daemon;
    world.scenario.saw(`${code} while ${this.running ? 'writing' : 'claiming'}`, host.name);
    // A former member's group offset is out of date, so to it a moved file looks lost.
    const excused = code === 'log.files-lost' && !world.holds(this) && !world.lake;
    if (!retryable && !excused) world.scenario.violated(`stopped: ${code}: ${message}`);
    this.running = this.claiming = false;
    this.cancelNext();
    this.writer!.abandon();
    if (this.onFinished) return;
    this.next(
      backoffMs(++this.failures, { clock: host, firstPauseMs: 200, maxPauseMs: CHECKPOINT_MS }),
      () => this.claim(),
    );
  }

  private mirror(offset: number) {
    this.daemon.world.checker.offsetOffered(this.part.partition, offset);
    this.stored = offset;
    if (!this.committing) this.commit();
  }

  private commit() {
    const { host, world } = this.daemon;
    const { scenario } = world;
    this.committing = true;
    host.after(scenario.dice.between(1, 30), () => {
      this.daemon.step('offset commit');
      if (host.state === 'running' && !scenario.strikes('failedCommit')) {
        this.committing = false;
        if (!this.ended) world.commit(this, this.stored!);
      } else {
        host.after(200, () => this.commit());
      }
    });
  }

  private next(ms: number, action: () => void) {
    this.cancelNext();
    this.cancelNext = this.daemon.host.after(ms, action);
  }
}
