import { fileURLToPath } from 'node:url';
import { Shape } from '../src/config/shape.js';
import { daemonSettings } from '../src/daemon/settings.js';

export const PAGE = fileURLToPath(new URL('../docs/configuration.md', import.meta.url));

const MARKER = '<!-- `npm run docs` writes the rest of this page from the settings schemas. -->';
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
  const daemon = Shape.of(daemonSettings);
  const pipeline = daemon.child('pipelines').entry;
  const groups = { source: 'Source', transforms: 'Transforms', sink: 'Sink' };
  const sections = [
    table(
      'Daemon',
      daemon.keys.map((key) => row(daemon, key, key)),
    ),
    table(
      'Pipeline',
      pipeline.keys.filter((key) => !(key in groups)).flatMap((key) => rows(pipeline, key)),
    ),
    ...Object.entries(groups).map(([key, title]) => table(title, rows(pipeline, key))),
  ];
  return [page.split(MARKER)[0] + MARKER, ...sections].join('\n\n') + '\n';
}

function table(title: string, lines: string[]) {
  const head = ['| Setting | Takes | Default | Meaning |', '|---|---|---|---|'];
  return [`### ${title}`, '', ...head, ...lines].join('\n');
}

/** A setting and all those inside it. `above` stops a schema that contains itself. */
function rows(parent: Shape, key: string, name = key, above: unknown[] = []): string[] {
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

function row(parent: Shape, key: string, name: string) {
  const shape = parent.child(key);
  if (!shape.description) throw new Error(`The setting ${name} has no description.`);
  const fallback = parent.requires(key) ? 'required' : formatDefault(shape.default);
  const cells = [`\`${name}\``, formatTypes(shape), fallback, shape.description];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

function formatTypes({ branches }: Shape) {
  const names = branches.flatMap(
    ({ type = 'anything', format = '', const: only, enum: choices }) =>
      (only !== undefined ? [only] : choices)?.map((choice) => `\`${choice}\``) ??
      [QUANTITIES.includes(format) ? format : type].flat().map((name) => TYPE_NAMES[name] ?? name),
  );
  return [...new Set(names)].join(', ');
}

function formatDefault(value: unknown) {
  return value === undefined || typeof value === 'object' ? '' : `\`${value}\``;
}
