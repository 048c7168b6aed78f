// Runs TypeScript under tap. tsx looks into every module of every package too, which costs each
// test file almost half a second.
import { hash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

const CACHE = new URL('../../../.cache/typescript/', import.meta.url);
const OPTIONS = { loader: 'ts', target: 'es2023', sourcemap: 'inline', sourcesContent: false };

export function resolve(specifier, context, next) {
  if (specifier.startsWith('.') && context.parentURL?.endsWith('.ts')) {
    const source = new URL(specifier.replace(/\.js$/, '.ts'), context.parentURL);
    if (source.href.endsWith('.ts') && existsSync(source)) {
      return { url: source.href, shortCircuit: true };
    }
  }
  return next(specifier, context);
}

export async function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url, context);
  const text = readFileSync(new URL(url), 'utf8');
  const options = { ...OPTIONS, sourcefile: url };
  const compiled = new URL(hash('sha256', JSON.stringify(options) + text), CACHE);
  if (!existsSync(compiled)) {
    const { code } = await (await import('esbuild')).transform(text, options);
    // Other test files may be reading it.
    const draft = new URL(randomUUID(), CACHE);
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(draft, code);
    renameSync(draft, compiled);
  }
  return { format: 'module', source: readFileSync(compiled, 'utf8'), shortCircuit: true };
}
