import { existsSync, readdirSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errnoOf, PenstockError, unlessThrown } from '../base/errors.js';
import { printableBytes } from '../base/printable.js';
import { binaryFilesOf } from '../formats/settings.js';
import { type Access, listObjects, openAccess } from '../sink/commit/access.js';
import { readInOrder } from '../sink/commit/read-in-order.js';
import { readDecompressed } from '../stores/read-decompressed.js';
import { isPattern, selectObjects, splitSelection } from '../stores/select.js';
import { type OssFlags, storeFromFlags } from './store-flags.js';
import { DEFAULT_CONFIG, refuse } from './usage.js';

export interface CatOptions extends OssFlags {
  /** Leaves files compressed and encoded, and takes a table for a folder. */
  raw?: boolean;
  table?: string;
  pipeline?: string;
}

/** The first bytes of a character or of CRLF, which the next piece completes. */
const UNFINISHED = /(\r|[\xc0-\xff]|[\xe0-\xff][\x80-\xbf])$/;
const CONFIG_NAME = /\.(ya?ml|[cm]?[jt]s)$/;
const TABLE_METADATA = /\.(metadata\.json|avro)$|\/version-hint\.text$/;

/** Prints one object, all that a folder holds or a pattern matches, a table, or a config's sink. */
export async function cat(
  place = defaultPlace(),
  options: CatOptions = {},
  output: Writable & { isTTY?: boolean } = process.stdout,
): Promise<void> {
  if (options.raw && options.table !== undefined) refuse('--raw does not go with --table');
  try {
    const pieces = isConfig(place) ? ofConfig(place, options) : ofUrl(place, options);
    await pipeline(output.isTTY ? forTerminal(pieces) : pieces, output, { end: false });
  } catch (error) {
    // The reader has had enough, as `head` does.
    if (errnoOf(error) !== 'EPIPE') throw error;
  }
}

function defaultPlace(): string {
  if (existsSync(DEFAULT_CONFIG)) return DEFAULT_CONFIG;
  refuse(`there is no ${DEFAULT_CONFIG} here; give a URL or a config`);
}

function isConfig(place: string): boolean {
  if (/^(file:|\w+:\/\/)/i.test(place.trim())) return false;
  const names = unlessThrown(() => readdirSync(place)) ?? [place];
  return names.some((name) => CONFIG_NAME.test(name));
}

async function* ofConfig(path: string, options: CatOptions): AsyncGenerator<Buffer, void> {
  const { requireStore, selectPipeline } = await import('./selection.js');
  const { selectTable } = await import('./tables/select-table.js');
  const { pipeline } = await selectPipeline(path, options);
  const sink = requireStore(pipeline);
  const table = options.raw ? undefined : await selectTable(pipeline, options.table);
  if (table !== undefined) return yield* (await import('./rows/lines.js')).tableLines(sink, table);
  using access = await openAccess(sink);
  yield* contents(access, [], options);
}

async function* ofUrl(url: string, options: CatOptions): AsyncGenerator<Buffer> {
  if (options.pipeline !== undefined) refuse('--pipeline needs a config in place of the URL');
  const { folderUrl, pattern } = splitSelection(url);
  using access = await openAccess(storeFromFlags(folderUrl, options));
  const hint = [...pattern, 'metadata/version-hint.text'].join('/');
  const mayBeTable = !options.raw && !pattern.some(isPattern);
  if (options.table !== undefined || (mayBeTable && (await firstKey(access, hint)) === hint)) {
    yield* (await import('./rows/lines.js')).tableLines(
      storeFromFlags(url, options),
      options.table ?? '',
    );
  } else {
    yield* contents(access, pattern, options);
  }
}

async function* contents(
  access: Access,
  pattern: string[],
  { raw }: CatOptions,
): AsyncGenerator<Buffer> {
  const { store } = access;
  const objects = selectObjects({ list: (...query) => listObjects(access, ...query) }, pattern);
  const refuseTables = tableGuard(access, pattern.length);
  let matched = false;
  for await (const { key, bytes } of readInOrder(access, objects)) {
    matched = true;
    if (!raw) await refuseTables(key);
    const rows = raw ? bytes : binaryFilesOf(key)?.lines(`${store.url}/${key}`, bytes);
    yield* rows ?? readDecompressed(store, key, bytes);
  }
  if (!matched) {
    throw new PenstockError(
      'store.not-found',
      `no file matches ${[store.url, ...pattern].join('/')}`,
    );
  }
}

/** A table's folder also has files that were replaced, so only a URL that goes into it prints them. */
function tableGuard(access: Access, depth: number): (key: string) => Promise<void> {
  let cleared: string | undefined;
  return async (key) => {
    const folders = key.split('/').slice(0, -1);
    const end = folders.findIndex((name, at) => at >= depth && /^(meta)?data$/.test(name));
    const root = folders.slice(0, end);
    const metadata = [...root, 'metadata/'].join('/');
    if (end < 0 || metadata === cleared) return;
    if (TABLE_METADATA.test((await firstKey(access, metadata)) ?? '')) {
      const url = [access.store.url, ...root].join('/');
      refuse(`${url} is a table: give its own URL, or its pipeline's config if it has a catalog`);
    }
    cleared = metadata;
  };
}

async function firstKey(access: Access, prefix: string): Promise<string | undefined> {
  for await (const { key } of listObjects(access, prefix, { pageSize: 1 })) return key;
  return undefined;
}

async function* forTerminal(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held = Buffer.alloc(0);
  for await (const piece of pieces) {
    const bytes = Buffer.concat([held, piece]);
    const [unfinished = ''] = UNFINISHED.exec(bytes.subarray(-2).toString('latin1')) ?? [];
    held = bytes.subarray(bytes.length - unfinished.length);
    yield printableBytes(bytes.subarray(0, bytes.length - held.length));
  }
  yield printableBytes(held);
}
