// A loopback server that lists its versions, and answers Fetch v10 or v11 as a test tells it to. It shares no code with src/.
import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import tls from 'node:tls';
import { int } from '../support/batches.js';

export interface Asked {
  topic: string;
  partition: number;
  offset: number;
  maxBytes: number;
}

export interface Answer {
  topic?: string;
  partition?: number;
  error?: number;
  /** The last stable offset, and the high watermark unless that is given. */
  end: number;
  highWatermark?: number;
  start?: number;
  aborted?: [producerId: number | bigint, firstOffset: number][];
  /** For a fetch that names a rack. */
  preferredReplica?: number;
  records?: Buffer;
}

export interface Fetch {
  socket: Socket;
  readCommitted: boolean;
  maxBytes: number;
  partitions: Asked[];
  /** Only in v11. */
  rack: string | undefined;
  /** Puts the size and correlation ID before a body. */
  frame(body: Buffer): Buffer;
  reply(answers: Answer[], options?: Parameters<typeof fetchBody>[1]): void;
}

const API_VERSIONS = 18;

const array = (items: Buffer[][]) => [int(items.length, 4), ...items.flat()];

export function fetchBody(answers: Answer[], { throttleMs = 0, error = 0, hasRack = false } = {}) {
  const topics = answers.map(({ topic = 'orders', aborted = [], records, ...answer }) => [
    int(topic.length, 2),
    Buffer.from(topic),
    int(1, 4),
    int(answer.partition ?? 0, 4),
    int(answer.error ?? 0, 2),
    int(answer.highWatermark ?? answer.end, 8),
    int(answer.end, 8),
    int(answer.start ?? 0, 8),
    ...array(aborted.map((pair) => pair.map((value) => int(value, 8)))),
    ...(hasRack ? [int(answer.preferredReplica ?? -1, 4)] : []),
    ...(records ? [int(records.length, 4), records] : [int(-1, 4)]),
  ]);
  return Buffer.concat([int(throttleMs, 4), int(error, 2), int(0, 4), ...array(topics)]);
}

function parseRequest(request: Buffer, socket: Socket): Fetch {
  let at = 0;
  const take = (count: number) => request.subarray(at, (at += count));
  const number = (size: number) => parseInt(take(size).toString('hex'), 16);
  const [key, version] = [number(2), number(2)];
  const hasRack = version === 11;
  if (key !== 1 || (version !== 10 && !hasRack)) throw new Error('Expected Fetch v10 or v11');
  const correlationId = take(4);
  take(number(2) + 12); // client, replica, longest wait, fewest bytes
  const maxBytes = number(4);
  const readCommitted = number(1) === 1;
  take(8); // session
  const partitions = [];
  for (let topics = number(4); topics > 0; topics--) {
    const topic = take(number(2)).toString();
    for (let count = number(4); count > 0; count--) {
      const [partition, , offset, , maxBytes] = [4, 4, 8, 8, 4].map(number);
      partitions.push({ topic, partition, offset, maxBytes } as Asked);
    }
  }
  take(4); // forgotten topics
  const rack = hasRack ? take(number(2)).toString() : undefined;
  const frame = (body: Buffer) => Buffer.concat([int(body.length + 4, 4), correlationId, body]);
  const reply: Fetch['reply'] = (answers, options) =>
    void socket.write(frame(fetchBody(answers, { ...options, hasRack })));
  return { socket, readCommitted, maxBytes, partitions, rack, frame, reply };
}

export class ScriptedBroker {
  readonly sockets = new Set<Socket>();
  readonly fetches: Fetch[] = [];
  /** Without one, the test replies to `fetches` itself. */
  script?: (fetch: Fetch) => void;
  newestFetch = 10;
  private readonly server: net.Server;

  constructor(secure?: tls.TlsOptions) {
    const serve = (socket: Socket) => this.serve(socket.setNoDelay(true));
    this.server = secure ? tls.createServer(secure, serve) : net.createServer(serve);
  }

  async start() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return { id: 1, host: '127.0.0.1', port: (this.server.address() as AddressInfo).port };
  }

  async stop() {
    for (const socket of this.sockets) socket.destroy();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private serve(socket: Socket) {
    this.sockets.add(socket);
    socket.on('close', () => this.sockets.delete(socket)).on('error', () => undefined);
    let received = Buffer.alloc(0);
    socket.on('data', (data) => {
      received = Buffer.concat([received, data]);
      if (received.length < 4 || received.length < 4 + received.readInt32BE(0)) return;
      const request = received.subarray(4);
      received = Buffer.alloc(0);
      if (request.readInt16BE(0) === API_VERSIONS) {
        const range = [1, 0, this.newestFetch].map((value) => int(value, 2));
        const reply = Buffer.concat([request.subarray(4, 8), int(0, 2), ...array([range])]);
        return void socket.write(Buffer.concat([int(reply.length, 4), reply]));
      }
      const fetch = parseRequest(request, socket);
      this.fetches.push(fetch);
      this.script?.(fetch);
    });
  }
}

/** Serves each partition's batches with Kafka's rules for the two size limits. */
export function serving(logs: Buffer[][]) {
  const endOf = (batch?: Buffer) =>
    batch ? Number(batch.readBigInt64BE(0)) + batch.readInt32BE(23) + 1 : 0;
  return (fetch: Fetch) => {
    let room = fetch.maxBytes;
    fetch.reply(
      fetch.partitions.map(({ partition, offset, maxBytes }) => {
        const wanted = logs[partition]!.filter((batch) => endOf(batch) > offset);
        const owed = room === fetch.maxBytes ? (wanted[0]?.length ?? 0) : 0;
        const records = Buffer.concat(wanted).subarray(0, Math.max(owed, Math.min(room, maxBytes)));
        room -= records.length;
        return { partition, end: endOf(logs[partition]!.at(-1)), records };
      }),
    );
  };
}
