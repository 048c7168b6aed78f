import { messageOf, PenstockError, unlessThrown } from '../../base/errors.js';
import { retryAtStart } from '../../base/retry.js';
import { escapeRegExp } from '../../base/secrets.js';
import { SECOND } from '../../base/units.js';
import { TIMING } from './timing.js';

const JSON_HEADERS = { 'content-type': 'application/json' };

export type Side = 'source' | 'destination';

export interface RemotePipeline {
  id: string;
  state: {
    status: 'STATUS_RUNNING' | 'STATUS_STOPPED' | 'STATUS_DEGRADED' | 'STATUS_RECOVERING';
    error: string;
    stoppedReason?: string;
  };
  config: { name: string; description: string };
  connectorIds: string[];
  processorIds: string[];
}

export interface RemoteConnector {
  id: string;
  type: string;
  plugin: string;
  processorIds: string[];
}

export interface RemotePlugin {
  /** Such as `builtin:postgres@v0.14.0`. */
  name: string;
  sourceParams: Record<string, unknown>;
  destinationParams: Record<string, unknown>;
}

export interface Connector {
  side: Side;
  plugin: string;
  settings: Record<string, string>;
}

interface ErrorReply {
  message?: string;
  details?: { reason?: string }[];
}

/** Conduit answered, and said no. */
export class ConduitRefusal extends PenstockError {
  constructor(
    readonly status: number,
    /** Such as `pipeline.running`. */
    readonly reason: string | undefined,
    readonly explanation: string,
    what: string,
  ) {
    super('system.conduit-refused', `Conduit refused to ${what}: ${explanation}`);
  }
}

/** With this HTTP status or reason. */
export function isRefusal(error: unknown, expected: number | string): boolean {
  return error instanceof ConduitRefusal && [error.status, error.reason].includes(expected);
}

/** For `catch`: such a refusal becomes undefined. */
export function ignoreRefusal(expected: number | string): (error: unknown) => undefined {
  return (error) => {
    if (!isRefusal(error, expected)) throw error;
  };
}

export function typeOf(side: Side): string {
  return `TYPE_${side.toUpperCase()}`;
}

/** The calls of Conduit's HTTP API that the bridge makes. Only questions are asked again. */
export class ConduitApi {
  constructor(
    readonly url: string,
    readonly timing = TIMING,
  ) {}

  plugins(): Promise<RemotePlugin[]> {
    return this.list('list its plugins', '/connectors/plugins');
  }

  async findPipeline(name: string): Promise<RemotePipeline | undefined> {
    // The filter is a regular expression.
    const path = `/pipelines?name=${encodeURIComponent(escapeRegExp(name))}`;
    return (await this.list<RemotePipeline>('list its pipelines', path))[0];
  }

  connectorsOf({ id }: RemotePipeline): Promise<RemoteConnector[]> {
    return this.list('list its connectors', `/connectors?pipelineId=${id}`);
  }

  createPipeline(name: string, description: string): Promise<RemotePipeline> {
    return this.call(`create ${name}`, 'POST', '/pipelines', { config: { name, description } });
  }

  async describe({ id, config: { name } }: RemotePipeline, description: string): Promise<void> {
    await this.call(`change ${name}`, 'PUT', `/pipelines/${id}`, { config: { name, description } });
  }

  async start({ id, config }: RemotePipeline): Promise<void> {
    await this.call(`start ${config.name}`, 'POST', `/pipelines/${id}/start`);
  }

  async stop({ id, config }: RemotePipeline, force: boolean): Promise<void> {
    await this.call(`stop ${config.name}`, 'POST', `/pipelines/${id}/stop`, { force });
  }

  async validate(connector: Connector): Promise<void> {
    await this.call('check settings', 'POST', '/connectors/validate', bodyOf(connector));
  }

  async addConnector({ id }: RemotePipeline, connector: Connector): Promise<void> {
    const body = { pipelineId: id, ...bodyOf(connector) };
    await this.call(`add the ${connector.side} ${connector.plugin}`, 'POST', '/connectors', body);
  }

  async changeConnector({ id }: RemoteConnector, connector: Connector): Promise<void> {
    const { side, plugin } = connector;
    const body = { plugin, config: bodyOf(connector).config };
    await this.call(`change the ${side} ${plugin}`, 'PUT', `/connectors/${id}`, body);
  }

  async addProcessor(
    { id }: RemotePipeline,
    plugin: string,
    settings: Record<string, string>,
  ): Promise<void> {
    const body = { plugin, parent: { type: 'TYPE_PIPELINE', id }, config: { settings } };
    await this.call(`add the processor ${plugin}`, 'POST', '/processors', body);
  }

  /** What is gone already counts as deleted. */
  async delete(kind: 'pipeline' | 'connector' | 'processor', id: string): Promise<void> {
    await this.call(`delete a ${kind}`, 'DELETE', `/${kind}s/${id}`).catch(ignoreRefusal(404));
  }

  private async list<Item>(what: string, path: string): Promise<Item[]> {
    const reply = await retryAtStart(() => this.call<unknown>(what, 'GET', path));
    if (Array.isArray(reply)) return reply as Item[];
    throw this.notConduit(what, 200);
  }

  private async call<Reply>(
    what: string,
    method: string,
    path: string,
    body?: object,
  ): Promise<Reply> {
    let response: Response, text: string;
    try {
      response = await fetch(`${this.url.replace(/\/+$/, '')}/v1${path}`, {
        method,
        ...(body && { body: JSON.stringify(body), headers: JSON_HEADERS }),
        // A redirect would carry the settings, passwords included, to another host.
        redirect: 'manual',
        signal: AbortSignal.timeout(this.timing.request),
      });
      text = await response.text();
    } catch (cause) {
      throw this.unreachable(what, cause);
    }
    const { status } = response;
    const reply = unlessThrown((): unknown => JSON.parse(text));
    if (reply instanceof Object && status === 200) return reply as Reply;
    const { message, details } = (reply ?? {}) as ErrorReply;
    if (typeof message !== 'string') throw this.notConduit(what, status);
    throw new ConduitRefusal(status, details?.[0]?.reason, oneLine(message), what);
  }

  private unreachable(what: string, cause: unknown): PenstockError {
    const { name, cause: inner } = cause as Error & { cause?: NodeJS.ErrnoException };
    const why =
      name === 'TimeoutError'
        ? `no answer in ${this.timing.request / SECOND}s`
        : (inner?.code ?? messageOf(inner ?? cause));
    return new PenstockError(
      'system.conduit-unreachable',
      `cannot reach Conduit at ${this.url} to ${what} (${why}); is it running, with its HTTP API there?`,
      { cause, retryable: true },
    );
  }

  /** A proxy answers so while Conduit is down, and so does any other server. */
  private notConduit(what: string, status: number): PenstockError {
    return new PenstockError(
      'system.conduit-unreachable',
      `asked to ${what}, ${this.url} gave an answer (HTTP ${status}) that is not from Conduit's HTTP API`,
      { retryable: status >= 500 },
    );
  }
}

/** Conduit's errors come with Go's stack frames between their parts. */
export function oneLine(error: string): string {
  const lines = error.split('\n').filter((line) => !/^ {4}/.test(line));
  return lines.map((line) => line.replace(/^\s*(- )?/, '')).join(' ');
}

function bodyOf({ side, plugin, settings }: Connector): Record<string, unknown> {
  return { type: typeOf(side), plugin, config: { name: side, settings } };
}
