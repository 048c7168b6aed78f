import http from 'node:http';
import https from 'node:https';
import { SECOND } from '../../base/units.js';
import { shareOpenFiles } from '../open-files.js';

/** Servers drop quiet connections without a word, so they are given up first. */
const IDLE_SOCKET_MS = 15 * SECOND;

/**
 * One client's sockets, within its share of open files. They replace the SDKs' own, which cannot
 * say when a cancelled request has let go of its body, and that body is shared memory.
 */
export class Connections {
  readonly agents: Record<'http' | 'https', http.Agent>;
  isClosed = false;
  private readonly release: () => void;

  /** @param ca Certificate authorities to trust in place of the system's. */
  constructor(maxSockets: number, ca?: string) {
    const pool = { keepAlive: true, timeout: IDLE_SOCKET_MS };
    this.agents = { http: new http.Agent(pool), https: new https.Agent({ ...pool, ca }) };
    this.release = shareOpenFiles(maxSockets, (share) => {
      for (const agent of Object.values(this.agents)) agent.maxSockets = share;
    });
  }

  close(): void {
    this.isClosed = true;
    this.release();
    for (const agent of Object.values(this.agents)) {
      // The agent would open new sockets for the requests that wait for one.
      for (const waiting of Object.values(agent.requests).flat()) waiting?.destroy();
      agent.destroy();
    }
  }
}
