import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { basename, dirname, extname, isAbsolute, join, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, stop, type BuildFailure, type BuildOptions, type Plugin } from 'esbuild';
import { encodingOf } from '../../base/encoding.js';
import { PenstockError } from '../../base/errors.js';
import { readTextFile } from '../../base/text-file.js';
import { MiB } from '../../base/units.js';
import type { CompiledModule } from './load.js';

const PUBLIC_ENTRY = fileURLToPath(
  new URL(`../../index${extname(import.meta.url)}`, import.meta.url),
);
const ALREADY_RESOLVING = Symbol('resolving');
const COMMON_JS = 'commonjs';
const TEXT_FILE = /\.(csv|tsv|jsonl|ndjson|proto|avsc|sql|xml|ya?ml|html|md)$/i;
const TEXT = { maxBytes: 32 * MiB };

let buildsRunning = 0;

/** Leaves npm packages out of the bundle, at the place where the user's folder finds them. */
const externalPackages: Plugin = {
  name: 'external-packages',
  setup(bundler) {
    // Node's `import` sees few of a CommonJS package's names, and fails on `{ get } from 'lodash'`.
    bundler.onLoad({ filter: /./, namespace: COMMON_JS }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
    bundler.onResolve({ filter: /./, namespace: COMMON_JS }, () => ({ external: true }));
    bundler.onResolve({ filter: /^[^.]/ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData === ALREADY_RESOLVING || isAbsolute(path) || isBuiltin(path)) return undefined;
      if (/^node-rdkafka($|\/)/.test(path)) {
        return { errors: [{ text: 'node-rdkafka cannot be loaded in a worker thread' }] };
      }
      const external = (file: string): { path: string; external: true } => ({
        path: kind.startsWith('require') ? file : pathToFileURL(file).href,
        external: true,
      });
      if (path === 'penstock') return external(PUBLIC_ENTRY);
      const found = await bundler.resolve(path, {
        kind,
        resolveDir,
        pluginData: ALREADY_RESOLVING,
      });
      const isPackage =
        /[\\/]node_modules[\\/]/.test(found.path) && !/\.[cm]?tsx?$/.test(found.path);
      if (!isPackage) return undefined;
      if (kind.startsWith('require') || (await isEsModule(found.path))) return external(found.path);
      return { path: found.path, namespace: COMMON_JS };
    });
  },
};

/** A file that is no code is imported as its text. Some editors save UTF-16, which esbuild cannot read. */
const textFiles: Plugin = {
  name: 'text-files',
  setup(bundler) {
    bundler.onLoad({ filter: /./, namespace: 'file' }, async ({ path, with: { type } }) => {
      const bytes = await readFile(path);
      if (TEXT_FILE.test(path) && type === undefined)
        return { contents: await readTextFile(path, TEXT), loader: 'text' };
      return encodingOf(bytes) === 'utf-8'
        ? undefined
        : { contents: textOf(bytes), loader: 'default' };
    });
  },
};

function textOf(bytes: Buffer): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

async function isEsModule(file: string): Promise<boolean> {
  if (extname(file) !== '.js') return extname(file) === '.mjs';
  for (let folder = dirname(file); basename(folder) !== 'node_modules'; folder = dirname(folder)) {
    const manifest = join(folder, 'package.json');
    if (!existsSync(manifest)) continue;
    return (JSON.parse(await readFile(manifest, 'utf8')) as { type?: string }).type === 'module';
  }
  return false;
}

type Options = BuildOptions & { write: false; metafile: true };

function optionsFor(entry: string, baseDir: string, scratchDir: string): Options {
  const entryUrl = JSON.stringify(pathToFileURL(entry).href);
  return {
    entryPoints: [entry],
    absWorkingDir: baseDir,
    outfile: join(scratchDir, 'module.mjs'),
    bundle: true,
    write: false,
    metafile: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    // As Node resolves packages, not as a bundler would.
    conditions: [],
    mainFields: ['main'],
    sourcemap: 'inline',
    logLevel: 'silent',
    plugins: [externalPackages, textFiles],
    // The bundle lives elsewhere, but files next to the module must still be found.
    define: {
      'import.meta.url': entryUrl,
      'import.meta.dirname': JSON.stringify(dirname(entry)),
      'import.meta.filename': JSON.stringify(entry),
    },
    banner: {
      js:
        `import { createRequire as __createRequire } from 'node:module';` +
        `const require = __createRequire(${entryUrl});`,
    },
  };
}

/** Bundles a module with the user's files that it imports, once, for every worker to load. */
export async function compileModule(
  file: string,
  baseDir: string,
  scratchDir: string,
): Promise<CompiledModule> {
  const entry = resolve(baseDir, file);
  const name = relative(baseDir, entry);
  buildsRunning++;
  const { outputFiles, metafile } = await build(optionsFor(entry, baseDir, scratchDir))
    .catch((error: unknown) => {
      throw describeFailure(error, entry);
    })
    .finally(() => {
      if (--buildsRunning === 0) void stop();
    });
  if (!Object.values(metafile.outputs)[0]!.exports.includes('default')) {
    throw new PenstockError(
      'config.module',
      `${name}:1: no default export. Write \`export default (record) => ...\``,
    );
  }

  const sources = Object.keys(metafile.inputs)
    .filter((input) => !input.startsWith(`${COMMON_JS}:`))
    .map((input) => resolve(baseDir, input));
  const hash = createHash('sha256');
  const contents = await Promise.all(sources.map((source) => readFile(source)));
  for (const content of contents) hash.update(content);
  const bundle = outputFiles[0]!.contents;
  // Node loads a URL once, so different code needs a different name.
  const path = join(scratchDir, `module-${createHash('sha256').update(bundle).digest('hex')}.mjs`);
  await mkdir(scratchDir, { recursive: true, mode: 0o700 });
  await writeFile(path, bundle);
  const variables = variablesNamedIn(contents.map(textOf).join('\n'));
  return { name, url: pathToFileURL(path).href, sources, variables, hash: hash.digest('hex') };
}

/** Errs toward too many, and so needs no knowledge of how the code gets at them. */
function variablesNamedIn(code: string): string[] {
  const words = new Set(code.match(/\w{2,}/g));
  return Object.keys(process.env).filter((name) => words.has(name));
}

function describeFailure(cause: unknown, entry: string): unknown {
  const lines = (cause as Partial<BuildFailure>).errors?.map(({ location, text }) => {
    if (location) return `${location.file}:${location.line}:${location.column + 1}: ${text}`;
    return text.startsWith('Could not resolve') ? `${entry}: no such file` : text;
  });
  return lines ? new PenstockError('config.module', lines.join('\n'), { cause }) : cause;
}
