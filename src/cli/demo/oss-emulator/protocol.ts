import type { OutgoingHttpHeaders } from 'node:http';
import XmlBuilder from 'fast-xml-builder';

export interface OssRequest {
  method: string;
  bucket: string;
  /** The object's whole name; empty for a call on the bucket. */
  key: string;
  query: Map<string, string>;
  headers: Partial<Record<string, string>>;
  /** The region in the host name, if there is one. */
  hostRegion?: string;
}

export interface OssReply {
  status: number;
  headers?: OutgoingHttpHeaders;
  body?: string | AsyncIterable<Buffer>;
}

/** Thrown to answer with an OSS error document. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly details: Record<string, string> = {},
    readonly headers: OutgoingHttpHeaders = {},
  ) {
    super(message);
  }

  toReply(requestId: string, method: string | undefined): OssReply {
    const fields = { Code: this.code, Message: this.message, RequestId: requestId };
    const xml = toXml('Error', { ...fields, ...this.details });
    const { status, headers } = this;
    return method === 'HEAD'
      ? { status, headers: { ...headers, 'x-oss-err': Buffer.from(xml).toString('base64') } }
      : { status, headers: { ...headers, ...XML_TYPE }, body: xml };
  }
}

export function invalidArgument(name: string): Refusal {
  return new Refusal(400, 'InvalidArgument', `The value of ${name} is not valid.`, {
    ArgumentName: name,
  });
}

const XML_TYPE = { 'content-type': 'application/xml' };
const builder = new XmlBuilder({});

function toXml(root: string, fields: object): string {
  return `<?xml version="1.0" encoding="UTF-8"?>\n${builder.build({ [root]: fields })}`;
}

export function xmlReply(root: string, fields: object, headers?: OutgoingHttpHeaders): OssReply {
  return { status: 200, headers: { ...headers, ...XML_TYPE }, body: toXml(root, fields) };
}

export function numberInQuery(
  { query }: OssRequest,
  name: string,
  { min, max, fallback }: { min: number; max: number; fallback?: number },
): number {
  const text = query.get(name) || String(fallback);
  if (!/^\d+$/.test(text) || Number(text) < min || Number(text) > max) throw invalidArgument(name);
  return Number(text);
}

/** RFC 3986, which is stricter than `encodeURIComponent`. */
export function percentEncode(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}
