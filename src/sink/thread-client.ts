import { SHARE_ENV, Worker } from 'node:worker_threads';
import type { BirpcReturn } from 'birpc';
import { type Failure, messageOf, PenstockError } from '../base/errors.js';
import { lookUp } from '../base/collections.js';
import type { TopicPartition } from '../base/partition.js';
import { connectThreads } from './rpc.js';
import { SECOND } from '../base/units.js';
import { writingOf } from '../formats/settings.js';
import type { CallTiming } from './insight.js';
import type { Position, Sink, SinkShare, Writer, WriterListener } from './sink.js';
import type { Seal } from '../worker/contract.js';
import type { SchemaNews } from './schema/keeper.js';
import type { IngestCalls, SinkCalls, SinkSpec, SinkThreadData } from './thread.js';

/** What a pipeline does for its sink. */
export interface SinkHost {
  share: SinkShare;
  trouble(failure: Failure): void;
  seal: Seal;
  onSchema: (topic: string, news: SchemaNews) => void;
  positions(only?: TopicPartition): Promise<Position[]>;
}

interface OpenSink {
  host: SinkHost;
  /** Files that the workers have been asked to build. */
  seals: number;
  onTimings?: (timings: CallTiming[]) => void;
}

/** Starts the sink thread, and stands for it on the ingest thread. */
export class SinkThread {
  private readonly worker: Worker;
  private readonly remote: BirpcReturn<SinkCalls, IngestCalls>;
  private readonly sinks = new Map<number, OpenSink>();
  private readonly listeners = new Map<number, WriterListener>();
  private nextId = 0;

  constructor(data: SinkThreadData, onDeath: (error: PenstockError) => void) {
    this.worker = new Worker(new URL('./thread.js', import.meta.url), {
      workerData: data,
      // A reload may bring new keys for the store.
      env: SHARE_ENV,
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    });
    this.worker.on('error', (cause) => {
      const message = `the sink thread died: ${messageOf(cause)}`;
      const error = new PenstockError('system.sink-died', message, { cause });
      this.remote.$close(error);
      onDeath(error);
    });
    this.remote = connectThreads<SinkCalls, IngestCalls>(this.worker, {
      committed: (id, checkpoint) => this.listeners.get(id)?.committed(checkpoint),
      failed: (id, failure) => this.listeners.get(id)?.failed(failure),
      load: (id, load) => this.sinks.get(id)?.host.share.setSinkLoad(load),
      trouble: (id, failure) => this.sinks.get(id)?.host.trouble(failure),
      schema: (id, topic, news) => this.sinks.get(id)?.host.onSchema(topic, news),
      timed: (id, timings) => this.sinks.get(id)?.onTimings?.(timings),
      seal: (id, request) => {
        const sink = lookUp(this.sinks, id);
        sink.seals++;
        return sink.host.seal(request).finally(() => sink.seals--);
      },
      positions: (id, only) => lookUp(this.sinks, id).host.positions(only),
    });
  }

  /** How long the thread's event loop has been at work, in all. */
  get activeSeconds(): number {
    return this.worker.performance.eventLoopUtilization().active / SECOND;
  }

  /** Resolves once the thread's event loop has turned, whatever the store does. */
  ping(): Promise<void> {
    return this.remote.ping();
  }

  /** Rejects if the store cannot be written, or cannot keep the guarantee. */
  async open(spec: SinkSpec, host: SinkHost): Promise<Sink> {
    const id = this.nextId++;
    const sink: OpenSink = { host, seals: 0 };
    this.sinks.set(id, sink);
    await this.remote.open(id, spec).catch((error: unknown) => {
      this.sinks.delete(id);
      throw error;
    });
    return {
      writer: (partition, listener) => this.writer(id, host, partition, listener),
      openTables: (topic, shapes) => this.remote.openTables(id, topic, shapes),
      pinStart: (topic, offsets) => this.remote.pinStart(id, topic, offsets),
      close: (drained, withinMs) =>
        this.remote.close(id, drained, withinMs).finally(() => this.sinks.delete(id)),
      insight: {
        isSealing: () => sink.seals > 0,
        onTimings: (listener) => (sink.onTimings = listener),
        tables: writingOf(spec.settings).tables && (() => this.remote.tables(id)),
        lastWriter: ({ topic, partition }) => this.remote.lastWriter(id, { topic, partition }),
      },
    };
  }

  private writer(
    sinkId: number,
    host: SinkHost,
    { topic, partition }: TopicPartition,
    listener: WriterListener,
  ): Writer {
    const id = this.nextId++;
    const remote = this.remote;
    this.listeners.set(id, listener);
    return {
      claim: (request) => remote.claim(sinkId, id, { topic, partition }, request),
      append: (delivery) => {
        host.share.handToSink(delivery.blocks);
        void remote.append.asEvent(id, delivery);
      },
      finish: () => remote.finish(id),
      abandon: () => {
        if (this.listeners.delete(id) && !remote.$closed) void remote.abandon.asEvent(id);
      },
    };
  }
}
