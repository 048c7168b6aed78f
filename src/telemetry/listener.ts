import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { messageOf, PenstockError } from '../base/errors.js';
import { SECOND } from '../base/units.js';

export interface Address {
  host: string;
  port: number;
}

/** Serves `/metrics` and `/healthz`, and changes nothing. */
export async function listen({ host, port }: Address, registry: Registry): Promise<Server> {
  const server = createServer({ requestTimeout: 10 * SECOND }, (request, response) => {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    const path = request.url?.split('?')[0];
    if (request.method !== 'GET' && request.method !== 'HEAD') return reply(405, 'read-only\n');
    if (path === '/healthz') return reply(200, 'ok\n');
    if (path !== '/metrics') return reply(404, 'try /metrics or /healthz\n');
    registry.metrics().then(
      (text) => reply(200, text, registry.contentType),
      (error: unknown) => reply(500, `${messageOf(error)}\n`),
    );
  });
  server.maxConnections = 64;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `cannot listen on ${host}:${port} (${messageOf(cause)}); choose another --http`;
    throw new PenstockError('system.listen', message, { cause });
  }
  return server.unref();
}
