import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError, toFailure, type Failure } from '../../base/errors.js';
import { ConduitApi, oneLine, type Connector, type RemotePipeline, type Side } from './api.js';
import { checkConnector } from './check.js';
import {
  descriptionOf,
  PipelineEditor,
  isRunning,
  isUpToDate,
  type WantedPipeline,
} from './editor.js';
import { Lock } from './lock.js';
import { TIMING, type Timing } from './timing.js';

const SIDES = ['source', 'destination'] as const;

/** One of a job's ends that runs on Conduit: the user's plugin, and Kafka opposite it. */
export interface BridgeEnd {
  plugin: Connector;
  kafkaSettings: Record<string, string>;
}

export interface BridgeSpec {
  url: string;
  appId: string;
  ends: BridgeEnd[];
}

type Warn = (trouble: Failure) => void;

/** A job's pipelines on Conduit: from its source into a topic, and from a topic into its sink. */
export class Bridge {
  private readonly api: ConduitApi;
  private readonly lock: Lock;
  /** When a pipeline was first seen stopped under another daemon's lock. */
  private readonly pausedSince = new Map<string, number>();

  constructor(
    private readonly spec: BridgeSpec,
    private readonly warn: Warn,
    private readonly timing: Timing = TIMING,
  ) {
    this.api = new ConduitApi(spec.url, timing);
    this.lock = new Lock(this.api, `penstock-${spec.appId}-lock`);
  }

  /** Of the pipelines that the job needs. */
  get names(): string[] {
    return this.spec.ends.map(({ plugin }) => this.nameOf(plugin.side));
  }

  /** The same for bridges that drive the same pipelines. */
  get identity(): string {
    return `${this.spec.url} ${this.spec.appId}`;
  }

  /** Refuses unknown plugins and bad settings, and changes nothing. */
  async check(): Promise<WantedPipeline[]> {
    const { appId, ends } = this.spec;
    const pipelines = [];
    for (const { plugin, kafkaSettings } of ends) {
      const name = this.nameOf(plugin.side);
      const unwraps = plugin.side === 'destination';
      const side = unwraps ? 'source' : 'destination';
      const kafka: Connector = { side, plugin: 'builtin:kafka', settings: kafkaSettings };
      const connectors = [await checkConnector(this.api, plugin, appId), kafka];
      await this.api.validate(kafka);
      const description = await descriptionOf(name, connectors);
      pipelines.push({ name, connectors, unwraps, description });
    }
    return pipelines;
  }

  /** Makes the checked pipelines run. Those that already do are not disturbed. */
  async start(pipelines: WantedPipeline[]): Promise<void> {
    const unused = SIDES.map((side) => this.nameOf(side)).filter((n) => !this.names.includes(n));
    if (await this.isInPlace(pipelines, unused)) return;
    await this.editing(async (editor) => {
      // Stopped and not deleted, since its position may be wanted again.
      for (const name of unused) await editor.stop(name);
      for (const wanted of pipelines) await editor.apply(wanted);
    });
    await delay(this.timing.settle);
    await this.inspect();
  }

  /** For a job that has left this Conduit, perhaps because it is gone. So a failure only warns. */
  async stop(): Promise<void> {
    await this.editing(async (editor) => {
      for (const name of this.names) await editor.stop(name);
    }).catch((error: unknown) => this.warn(toFailure(error)));
  }

  /** Rejects once a pipeline has failed, and resolves when the signal aborts. */
  async watch(signal: AbortSignal): Promise<void> {
    for (;;) {
      await delay(this.timing.watch, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      await this.inspect().catch((error: unknown) => {
        // The topics hold the records while Conduit is away.
        const failure = toFailure(error);
        if (failure.code === 'system.conduit-failed') throw error;
        this.warn(failure);
      });
    }
  }

  /** Deletes the job's pipelines, whichever it now has, and returns their names. */
  remove(): Promise<string[]> {
    return this.editing(async (editor) => {
      const removed = [];
      for (const name of SIDES.map((side) => this.nameOf(side))) {
        if (await editor.remove(name)) removed.push(name);
      }
      return removed;
    });
  }

  private nameOf(side: Side): string {
    return `penstock-${this.spec.appId}-${side}`;
  }

  private editing<T>(work: (editor: PipelineEditor) => Promise<T>): Promise<T> {
    return this.lock.holding((renew) => work(new PipelineEditor(this.api, renew)));
  }

  private async isInPlace(pipelines: WantedPipeline[], unused: string[]): Promise<boolean> {
    let isInPlace = !(await this.lock.isHeld());
    for (const name of unused) isInPlace &&= !isRunning(await this.api.findPipeline(name));
    for (const wanted of pipelines) {
      const pipeline = await this.api.findPipeline(wanted.name);
      if (pipeline?.state.status === 'STATUS_DEGRADED') {
        this.warn(failed(wanted.name, `${whatHappened(pipeline)}. Starting it again`));
      }
      isInPlace &&= pipeline !== undefined && isRunning(pipeline) && isUpToDate(pipeline, wanted);
    }
    return isInPlace;
  }

  private async inspect(): Promise<void> {
    for (const name of this.names) {
      let pipeline = await this.api.findPipeline(name);
      if (hasEnded(pipeline)) {
        if (await this.isBeingChanged(name)) continue;
        // The other daemon may have finished between the two questions.
        pipeline = await this.api.findPipeline(name);
      }
      this.pausedSince.delete(name);
      if (hasEnded(pipeline)) throw failed(name, whatHappened(pipeline));
      if (isRunning(pipeline)) continue;
      const message = `Conduit's pipeline ${name} is waiting for Conduit to start it again. Only Conduit's log says why`;
      this.warn({ code: 'system.conduit-recovering', message, retryable: true });
    }
  }

  private async isBeingChanged(name: string): Promise<boolean> {
    if (!(await this.lock.isHeld())) return false;
    const since = this.pausedSince.get(name) ?? Date.now();
    this.pausedSince.set(name, since);
    return Date.now() - since < this.timing.lock;
  }
}

/** Conduit itself resumes a pipeline that is recovering, or that it stopped to shut down. */
function hasEnded(pipeline: RemotePipeline | undefined): boolean {
  if (!pipeline) return true;
  const { status, stoppedReason } = pipeline.state;
  if (status === 'STATUS_STOPPED') return stoppedReason !== 'STOPPED_REASON_SYSTEM';
  return status === 'STATUS_DEGRADED';
}

function whatHappened(pipeline: RemotePipeline | undefined): string {
  if (!pipeline) return 'was deleted';
  const { status, error } = pipeline.state;
  const what =
    status === 'STATUS_DEGRADED' ? 'is degraded' : 'has stopped, and Penstock did not ask for that';
  return error ? `${what}: ${oneLine(error)}` : `${what}. Conduit gives no error; see its log`;
}

function failed(name: string, what: string): PenstockError {
  return new PenstockError('system.conduit-failed', `Conduit's pipeline ${name} ${what}`);
}
