import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import avsc from 'avsc';

interface Registration {
  subject?: string;
  schemaType?: string;
  references?: { name: string; subject: string; version: number }[];
}

/** Takes the place of the registry's own reply. */
type Fault = (response: ServerResponse) => void;

export function reply(status: number, body: unknown): Fault {
  return (response) => {
    response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));
  };
}

/** The read side of Confluent's Schema Registry API, on a loopback port. */
export class FakeRegistry {
  url = '';
  readonly requests: string[] = [];
  /** The `Authorization` header that requests must carry. */
  authorization: string | undefined;
  fault: Fault | undefined;
  private readonly entries = new Map<string, object>();
  private readonly versions = new Map<string, number>();
  private lastId = 0;

  private readonly server = createServer((request, response) => {
    this.requests.push(request.url!);
    const entry = this.entries.get(new URL(request.url!, this.url).pathname);
    if (this.fault) this.fault(response);
    else if (request.headers.authorization !== this.authorization) {
      reply(401, { error_code: 401, message: 'Unauthorized' })(response);
    } else if (entry) reply(200, entry)(response);
    else {
      const code = request.url!.startsWith('/schemas/') ? 40403 : 40401;
      reply(404, { error_code: code, message: 'Not found' })(response);
    }
  });

  static async start() {
    const registry = new FakeRegistry();
    await once(registry.server.listen(0, '127.0.0.1'), 'listening');
    registry.url = `http://127.0.0.1:${(registry.server.address() as AddressInfo).port}`;
    return registry;
  }

  /** Returns the schema's id. */
  register(
    schema: unknown,
    { subject = 'events-value', ...rest }: Registration = {},
    id = ++this.lastId,
  ) {
    const version = (this.versions.get(subject) ?? 0) + 1;
    const entry = {
      schema: rest.schemaType === 'PROTOBUF' ? schema : JSON.stringify(schema),
      ...rest,
    };
    this.versions.set(subject, version);
    this.entries.set(`/schemas/ids/${id}`, entry);
    this.entries.set(`/subjects/${encodeURIComponent(subject)}/versions/${version}`, entry);
    return id;
  }

  /** Registers the schema, and returns what a producer's serializer would be. */
  serializer(schema: unknown, registration?: Registration) {
    const id = this.register(schema, registration);
    const type = avroType(schema);
    return (value: unknown) => framed(id, type.toBuffer(value));
  }

  async stop() {
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }
}

const exactLong = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint | number) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
  compare: (a: bigint, b: bigint) => Number(a - b),
});

/** avsc's writer, which takes a bigint for a long and the underlying value of a logical type. */
function avroType(schema: unknown) {
  return avsc.Type.forSchema(schema as avsc.Schema, {
    typeHook: (part) =>
      part === 'long' || (part as { type?: unknown }).type === 'long' ? exactLong : undefined,
  });
}

/** Confluent's wire format. */
export function framed(id: number, body: Uint8Array | number[]) {
  const header = Buffer.alloc(5);
  header.writeInt32BE(id, 1);
  return Buffer.concat([header, Buffer.from(body)]);
}

/** An Avro decimal's bytes: big-endian two's complement. */
export function decimalBytes(unscaled: bigint, size = 17) {
  const hex = BigInt.asUintN(size * 8, unscaled).toString(16);
  return Buffer.from(hex.padStart(size * 2, '0'), 'hex');
}

export function recordOf(name: string, fields: Record<string, unknown>) {
  return {
    type: 'record',
    name,
    fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
  };
}
