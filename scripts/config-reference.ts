import { fileURLToPath } from 'node:url';
import { SettingShape } from '../src/daemon/config/shape.js';
import { destinationSettings } from '../src/sink/targets/list.js';
import { daemonSettings } from '../src/daemon/settings.js';

export const PAGE = fileURLToPath(new URL('../docs/configuration.md', import.meta.url));

const MARKER = '<!-- `npm run docs` writes the rest of this page from the settings schemas. -->';
const HAVE_OWN_TABLES = ['source', 'transforms', 'sink'];
const QUANTITIES = ['size', 'duration'];
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'whole number',
  boolean: '`true`, `false`',
  array: 'list',
  object: 'mapping',
};

/** The page with its reference brought up to date. */
export function withReference(page: string) {
  const daemon = SettingShape.of(daemonSettings);
  const pipeline = daemon.child('pipelines').entry;
  const source = pipeline.child('source');
  const sink = pipeline.child('sink');
  const destinations: string[] = destinationSettings.keyof().options;
  const ofStore = sink.keys.filter((key) => !destinations.includes(key));
  const plugin = (title: string, parent: SettingShape, key: string) =>
    table(`${title}: ${key}`, rows(parent, key, `${title.toLowerCase()}.${key}`));
  const sections = [
    table(
      'Daemon',
      daemon.keys.map((key) => row(daemon, key, key)),
    ),
    table(
      'Pipeline',
      pipeline.keys.flatMap((key) =>
        HAVE_OWN_TABLES.includes(key) ? row(pipeline, key, key) : rows(pipeline, key),
      ),
    ),
    ...source.keys.map((key) => plugin('Source', source, key)),
    table('Transforms', rows(pipeline, 'transforms').slice(1)),
    table(
      'Sink: url, and formats',
      ofStore.flatMap((key) => rows(sink, key, `sink.${key}`)),
    ),
    ...destinations.map((key) => plugin('Sink', sink, key)),
  ];
  return [page.split(MARKER)[0] + MARKER, ...sections].join('\n\n') + '\n';
}

function table(title: string, lines: string[]) {
  const head = ['| Setting | Takes | Default | Meaning |', '|---|---|---|---|'];
  return [`### ${title}`, '', ...head, ...lines].join('\n');
}

/** A setting and all those inside it. `above` stops a schema that contains itself. */
function rows(parent: SettingShape, key: string, name = key, above: unknown[] = []): string[] {
  const shape = parent.child(key);
  const insides = [
    { inside: shape, prefix: name },
    { inside: shape.item, prefix: `${name}[]` },
    { inside: shape.entry, prefix: `${name}.<name>` },
  ].filter(({ inside }) => !inside.branches.some((branch) => above.includes(branch)));
  return [
    row(parent, key, name),
    ...insides.flatMap(({ inside, prefix }) =>
      inside.keys.flatMap((child) =>
        rows(inside, child, `${prefix}.${child}`, [...above, ...inside.branches]),
      ),
    ),
  ];
}

function row(parent: SettingShape, key: string, name: string) {
  const shape = parent.child(key);
  if (!shape.description) throw new Error(`The setting ${name} has no description.`);
  const fallback = parent.requires(key) ? 'required' : formatDefault(shape.default);
  const cells = [`\`${name}\``, formatTypes(shape), fallback, shape.description];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

function formatTypes({ branches }: SettingShape) {
  const names = branches.flatMap(
    ({ type = 'anything', format = '', const: only, enum: choices }) =>
      (only !== undefined ? [only] : choices)?.map((choice) => `\`${choice}\``) ??
      [QUANTITIES.includes(format) ? format : type].flat().map((name) => TYPE_NAMES[name] ?? name),
  );
  return [...new Set(names)].join(', ');
}

function formatDefault(value: unknown) {
  return value === undefined || value === '' || typeof value === 'object' ? '' : `\`${value}\``;
}
