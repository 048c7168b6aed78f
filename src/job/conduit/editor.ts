import { scrypt } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { PenstockError } from '../../base/errors.js';
import { retry } from '../../base/retry.js';
import {
  isRefusal,
  typeOf,
  ignoreRefusal,
  type ConduitApi,
  type Connector,
  type RemoteConnector,
  type RemotePipeline,
} from './api.js';
import type { Renew } from './lock.js';
import { parsePluginName } from './plugin-name.js';

const OURS = 'Managed by Penstock.';
const UNFINISHED = `${OURS} Its settings are being changed.`;
const FINGERPRINT_BYTES = 16;
const ATTEMPTS = 3;

/** A pipeline as it should be on Conduit. */
export interface WantedPipeline {
  name: string;
  connectors: Connector[];
  /** Its source gives whole OpenCDC records as payloads. */
  unwraps: boolean;
  /** From `descriptionOf`. */
  description: string;
}

/**
 * Conduit reads every setting back as `***`, so a fingerprint stands for them. Anyone who reaches
 * Conduit can read it, and a slow hash keeps them from trying passwords against it.
 */
export async function descriptionOf(name: string, connectors: Connector[]): Promise<string> {
  const sorted = connectors.map(({ plugin, settings }) => [
    plugin,
    Object.entries(settings).sort(),
  ]);
  const hash = promisify<string, string, number, Buffer>(scrypt);
  const fingerprint = await hash(JSON.stringify(sorted), name, FINGERPRINT_BYTES);
  return `${OURS} Settings: ${fingerprint.toString('hex')}`;
}

export function isUpToDate(pipeline: RemotePipeline, wanted: WantedPipeline): boolean {
  return (
    pipeline.config.description === wanted.description &&
    pipeline.connectorIds.length === wanted.connectors.length &&
    (!wanted.unwraps || pipeline.processorIds.length > 0)
  );
}

export function isRunning(pipeline: RemotePipeline | undefined): boolean {
  return pipeline?.state.status === 'STATUS_RUNNING';
}

/** Changes pipelines while the lock is held. Each change may be cut short and made again. */
export class PipelineEditor {
  constructor(
    private readonly api: ConduitApi,
    private readonly renew: Renew,
  ) {}

  /** Creates or updates the pipeline, and starts it. */
  apply(wanted: WantedPipeline): Promise<void> {
    const { api } = this;
    return despiteRecovery(async () => {
      const { name } = wanted;
      const pipeline = (await this.findOurs(name)) ?? (await api.createPipeline(name, UNFINISHED));
      if (!isUpToDate(pipeline, wanted)) await this.update(pipeline, wanted);
      else if (isRunning(pipeline)) return;
      await this.renew();
      await api.start(pipeline).catch(ignoreRefusal('pipeline.running'));
    });
  }

  /** Returns whether there was such a pipeline. */
  remove(name: string): Promise<boolean> {
    return despiteRecovery(async () => {
      const pipeline = await this.findOurs(name);
      if (!pipeline) return false;
      await this.stop(name);
      await this.api.describe(pipeline, UNFINISHED);
      for (const connector of await this.api.connectorsOf(pipeline)) await this.delete(connector);
      for (const id of pipeline.processorIds) await this.api.delete('processor', id);
      await this.api.delete('pipeline', pipeline.id);
      return true;
    });
  }

  /** Lets the pipeline finish the records that it holds, and forces it if that takes too long. */
  async stop(name: string): Promise<void> {
    const { api } = this;
    for (const force of [false, true]) {
      const pipeline = await this.findOurs(name);
      if (!pipeline || !isRunning(pipeline)) return;
      // The call fails or hangs if the pipeline is failing. Only its state tells.
      await api.stop(pipeline, force).catch(() => {});
      for (const deadline = Date.now() + api.timing.stop; Date.now() < deadline;) {
        if (!isRunning(await this.findOurs(name))) return;
        await delay(api.timing.poll);
      }
    }
    throw new PenstockError('system.conduit-stuck', `Conduit's pipeline ${name} does not stop`);
  }

  /** The fingerprint goes first and comes last, so that a half-made change never looks whole. */
  private async update(pipeline: RemotePipeline, wanted: WantedPipeline): Promise<void> {
    const { api } = this;
    await this.stop(wanted.name);
    await api.describe(pipeline, UNFINISHED);
    if (wanted.unwraps && pipeline.processorIds.length === 0) {
      await api.addProcessor(pipeline, 'unwrap.opencdc', { field: '.Payload.After' });
    }
    const present = await api.connectorsOf(pipeline);
    // A connector holds its position, so it is changed in place as long as its plugin is the same.
    const kept = wanted.connectors.map((connector) => present.find((one) => fits(one, connector)));
    for (const connector of present) if (!kept.includes(connector)) await this.delete(connector);
    for (const [index, connector] of wanted.connectors.entries()) {
      const existing = kept[index];
      await this.renew();
      await (existing
        ? api.changeConnector(existing, connector)
        : api.addConnector(pipeline, connector));
    }
    await api.describe(pipeline, wanted.description);
  }

  private async delete(connector: RemoteConnector): Promise<void> {
    await this.renew();
    for (const id of connector.processorIds) await this.api.delete('processor', id);
    await this.api.delete('connector', connector.id);
  }

  private async findOurs(name: string): Promise<RemotePipeline | undefined> {
    await this.renew();
    const pipeline = await this.api.findPipeline(name);
    if (!pipeline || pipeline.config.description.startsWith(OURS)) return pipeline;
    throw new PenstockError(
      'config.conduit',
      `Conduit has a pipeline named ${name} that Penstock did not make; rename it, or choose another app id`,
    );
  }
}

/** A recovering pipeline cannot be stopped, and Conduit may start it in the middle of a change. */
function despiteRecovery<T>(change: () => Promise<T>): Promise<T> {
  const shouldRetry = (error: unknown): boolean => isRefusal(error, 'pipeline.running');
  return retry(change, { attempts: ATTEMPTS, maxPauseMs: 0, shouldRetry });
}

function fits({ type, plugin }: RemoteConnector, wanted: Connector): boolean {
  const isSamePlugin = parsePluginName(plugin).name === parsePluginName(wanted.plugin).name;
  return isSamePlugin && type === typeOf(wanted.side);
}
