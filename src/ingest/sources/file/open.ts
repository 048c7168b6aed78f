import { resolve } from 'node:path';
import { sleep, systemClock } from '../../../base/clock.js';
import { PenstockError } from '../../../base/errors.js';
import type { OpenOptions, Source } from '../../source.js';
import { localReader } from '../local-reader.js';
import { fileSource, topicOfFile } from './settings.js';
import { QUIET_MS, Tail } from './tail.js';
import { BLOCK_BYTES, TextFile } from './text-file.js';

/** How gzip, zstd and zip start. Cut at line feeds, their bytes would be stored as nonsense. */
const COMPRESSED = /^(1f8b08|28b52ffd|504b0304)/;

/** One partition, whose offsets count the file's bytes. */
export async function open(settings: { path: string }, options: OpenOptions): Promise<Source> {
  const { baseDir, mode } = options;
  const path = resolve(baseDir, settings.path);
  // For a command it ends where a drain would, since one may have taken a last line with no line end.
  async function findEnd(): Promise<number> {
    const end = await inspect(path, async (file) => {
      await checkIsLines(file, options.charset);
      return mode === 'follow' ? Infinity : drainEndOf(file);
    });
    if (end !== undefined || mode === 'follow') return end ?? Infinity;
    throw new PenstockError('config.unreadable', `source.file.path: there is no file ${path}`);
  }
  const tail = { ...options, path, drainEnd: await findEnd() };
  const endNow = {
    follow: async () => (await inspect(path, endOf)) ?? 0,
    drain: () => tail.drainEnd,
    command: findEnd,
  }[mode];
  return {
    ...fileSource.describe(settings),
    hasEnd: false,
    hasLag: true,
    partitions: () => Promise.resolve([{ topic: topicOfFile(path), partition: 0 }]),
    extent: async () => ({ first: 0, end: await endNow() }),
    reader: localReader('file', (outlet) => new Tail(tail, outlet).run()),
    close: () => {},
  };
}

/** Undefined if there is no such file. */
async function inspect<T>(
  path: string,
  ask: (file: TextFile) => T | Promise<T>,
): Promise<T | undefined> {
  const file = await TextFile.open(path);
  try {
    return file && (await ask(file));
  } finally {
    await file?.close();
  }
}

async function checkIsLines(file: TextFile, charset: string | undefined): Promise<void> {
  const refuse = (why: string): never => {
    throw new PenstockError('config.encoding', `source.file.path: ${why}`);
  };
  const bytes = await file.read(0, Buffer.alloc(BLOCK_BYTES));
  if (COMPRESSED.test(bytes.toString('hex', 0, 4))) {
    refuse(`${file.path} is compressed, or a spreadsheet; unpack it, or save it as text`);
  }
  const { mark, decoder = new TextDecoder() } = await file.encoding();
  if (charset && mark.length > 0)
    refuse(`${file.path} starts with a byte-order mark; remove \`charset\``);
  if (charset?.startsWith('utf-16'))
    refuse('a file in UTF-16 needs a byte-order mark, and no `charset`');
  const head = decoder.decode(bytes);
  // It would pass for one line that is not yet complete.
  if (!head.includes('\n') && head.slice(0, -1).includes('\r')) {
    refuse(`the lines of ${file.path} end with CR alone; save it with LF or CRLF`);
  }
}

async function endOf(file: TextFile): Promise<number> {
  return file.lastLineEnd(Number((await file.stat()).size));
}

/** Many files are saved with no last line end, so that line counts unless it is still growing. */
async function drainEndOf(file: TextFile): Promise<number> {
  const { size, mtimeMs } = await file.stat();
  const lineEnd = await file.lastLineEnd(Number(size));
  if (lineEnd === Number(size)) return lineEnd;
  const ageMs = Math.max(0, Date.now() - Number(mtimeMs));
  if (ageMs < QUIET_MS) await sleep(systemClock, QUIET_MS - ageMs);
  return (await file.stat()).size === size ? Number(size) : lineEnd;
}
