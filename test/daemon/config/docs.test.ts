import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { parseDocument } from 'yaml';
import { PAGE, withReference } from '../../../scripts/config-reference.js';
import { loadConfig } from '../../../src/daemon/config/load.js';
import { SettingShape } from '../../../src/daemon/config/shape.js';
import { pipelineSettings } from '../../../src/daemon/settings.js';
import { pipeline } from './fixtures.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const PIPELINE_KEYS = SettingShape.of(pipelineSettings).keys;

const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const isConfig = (text: string) => /^pipelines:/m.test(text);

function filesIn(directory: string, pattern: RegExp) {
  const names = readdirSync(join(ROOT, directory), { recursive: true, encoding: 'utf8' });
  return names.filter((name) => pattern.test(name)).map((name) => join(directory, name));
}

const PAGES = [
  ...readdirSync(ROOT).filter((name) => name.endsWith('.md')),
  ...['docs', 'examples'].flatMap((folder) => filesIn(folder, /\.md$/)),
];

function leadsSomewhere(page: string, link: string) {
  const [path, anchor] = link.split('#');
  const file = path ? join(dirname(page), path) : page;
  if (!existsSync(join(ROOT, file))) return false;
  const anchorOf = (title: string) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  return (
    !anchor ||
    [...read(file).matchAll(/^#+ (.*)/gm)].some(([, title]) => anchorOf(title!) === anchor)
  );
}

/** A value for each variable that has no default. It passes as a URL and as any free text. */
function variablesOf(text: string) {
  const names = [...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name!);
  const valueOf = (name: string) =>
    /REGISTRY|ENDPOINT/.test(name) ? 'http://host' : 'oss://bucket/x';
  return Object.fromEntries(names.map((name) => [name, valueOf(name)]));
}

/** Docs often show part of a pipeline. This puts the rest of one around it. */
function completed(excerpt: string) {
  if (isConfig(excerpt)) return excerpt;
  if (!PIPELINE_KEYS.includes(/^\w+(?=:)/m.exec(excerpt)?.[0] ?? '')) return undefined;
  const [shown, whole] = [excerpt, pipeline()].map((text) => parseDocument(text));
  const entry = ['pipelines', 'orders'];
  for (const key of Object.keys(shown!.toJS())) {
    const has = (...names: string[]) => names.some((name) => shown!.hasIn([key, name]));
    const added = key === 'sink' && !has('kafka', 'file', 'log') ? ['url'] : [];
    if (key === 'source' && has('kafka')) {
      added.push('kafka.brokers', 'kafka.group');
      if (!/pattern:/.test(excerpt)) added.push('kafka.topics');
    }
    for (const path of added.map((name) => [key, ...name.split('.')])) {
      if (!shown!.hasIn(path)) shown!.setIn(path, whole!.getIn([...entry, ...path]));
    }
    whole!.setIn([...entry, key], shown!.get(key, true));
  }
  return String(whole);
}

t.test('the reference is current', async (t) => {
  const page = readFileSync(PAGE, 'utf8');
  t.equal(page, withReference(page), 'if not, run `npm run docs`');
});

t.test('the configs in the README and the docs load', async (t) => {
  const file = join(t.testdir(), 'p.yaml');
  for (const page of PAGES) {
    for (const [, excerpt] of read(page).matchAll(/^```ya?ml\n(.*?)^```/gms)) {
      const text = completed(excerpt!);
      if (text === undefined) continue;
      // A profile is a file of the reader's own.
      writeFileSync(file, text.replaceAll(/(profile: )[^\s,]+/g, '$1/dev/null'));
      await t.resolves(loadConfig(file, variablesOf(text)), `${page}: ${excerpt!.split('\n')[0]}`);
    }
  }
});

t.test('the examples load', async (t) => {
  const configs = filesIn('examples', /\.ya?ml$/).filter((file) => isConfig(read(file)));
  t.not(configs.length, 0);
  for (const file of configs) {
    await t.resolves(loadConfig(join(ROOT, file), variablesOf(read(file))), file);
  }
});

t.test('links lead somewhere', async (t) => {
  t.notOk(leadsSomewhere('README.md', 'docs/files.md#no-such-heading'));
  for (const page of PAGES) {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) => link!);
    t.same(
      links.filter((link) => !leadsSomewhere(page, link)),
      [],
      page,
    );
  }
});
