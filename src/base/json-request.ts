import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { unlessThrown } from './errors.js';

interface JsonRequest extends https.RequestOptions {
  signal: AbortSignal;
  maxBytes: number;
  content?: string;
}

/**
 * One request, which follows no redirect. The body is undefined if it is not JSON or is too long.
 * `fetch` would add 20 MiB to every thread that used it.
 */
export async function requestJson(
  url: URL,
  { maxBytes, content, ...options }: JsonRequest,
): Promise<{ status: number; body: unknown }> {
  const request = (url.protocol === 'https:' ? https : http).request(url, options);
  request.on('error', () => {}).end(content);
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];
  const status = response.statusCode!;
  const pieces: Uint8Array[] = [];
  let length = 0;
  for await (const piece of response as AsyncIterable<Uint8Array>) {
    length += piece.length;
    if (length > maxBytes) return { status, body: undefined };
    pieces.push(piece);
  }
  return {
    status,
    body: unlessThrown((): unknown => JSON.parse(Buffer.concat(pieces).toString())),
  };
}
