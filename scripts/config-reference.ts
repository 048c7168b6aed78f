import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { SettingShape } from '../src/daemon/config/shape.js';
import { destinationSettings } from '../src/sink/targets/list.js';
import { daemonSettings } from '../src/daemon/settings.js';

export const PAGE = fileURLToPath(new URL('../docs/configuration.md', import.meta.url));

const MARKER = '<!-- `npm run docs` writes the rest of this page from the settings schemas. -->';
const HAVE_OWN_TABLES = ['source', 'transforms', 'sink'];

interface Setting {
  /** Its path from the mapping that its table describes. */
  name: string;
  shape: SettingShape;
  isRequired: boolean;
}

/** The page with its reference brought up to date. */
export function withReference(page: string) {
  const daemon = SettingShape.of(daemonSettings);
  const pipeline = daemon.child('pipelines').entry;
  const source = pipeline.child('source');
  const sink = pipeline.child('sink');
  const destinations: string[] = destinationSettings.keyof().options;
  const ofStore = sink.keys.filter((key) => !destinations.includes(key));
  const ofPipeline = pipeline.keys.filter((key) => !HAVE_OWN_TABLES.includes(key));
  const sinkSettings = settingsIn(sink, ofStore);
  const plugin = (side: string, parent: SettingShape, key: string) =>
    table(`\`${side}.${key}\``, settingsIn(parent.child(key)), sinkSettings);
  const sections = [
    table(
      'The daemon',
      daemon.keys.map((key) => setting(daemon, key, key)),
    ),
    table('A pipeline', settingsIn(pipeline, ofPipeline)),
    ...source.keys.map((key) => plugin('source', source, key)),
    table('`transforms`', settingsIn(pipeline.child('transforms').item)),
    table('`sink`', sinkSettings),
    ...destinations.map((key) => plugin('sink', sink, key)),
  ];
  return [page.split(MARKER)[0] + MARKER, ...sections].join('\n\n') + '\n';
}

function setting(parent: SettingShape, key: string, name: string): Setting {
  const shape = parent.child(key);
  if (!shape.description) throw new Error(`The setting ${name} has no description.`);
  return { name, shape, isRequired: isMapping(parent) && parent.requires(key) };
}

/**
 * The settings in a mapping, at any depth. One that only groups others is shown by their names.
 * `above` stops a schema that contains itself.
 */
function settingsIn(
  parent: SettingShape,
  keys = parent.keys,
  prefix = '',
  above: unknown[] = [],
): Setting[] {
  return keys.flatMap((key) => {
    const own = setting(parent, key, prefix + key);
    const { name, shape } = own;
    const inner = [
      { inside: shape, path: `${name}.` },
      { inside: shape.item, path: `${name}[].` },
      { inside: shape.entry, path: `${name}.<name>.` },
    ]
      .filter(({ inside }) => !inside.branches.some((branch) => above.includes(branch)))
      .flatMap(({ inside, path }) =>
        settingsIn(inside, inside.keys, path, [...above, ...inside.branches]),
      );
    return isGroup(shape) ? inner : [own, ...inner];
  });
}

function isMapping({ branches }: SettingShape) {
  return branches.every(({ type }) => type === 'object');
}

/** A description of several sentences says more than the settings inside do. */
function isGroup(shape: SettingShape) {
  return isMapping(shape) && shape.keys.length > 0 && !shape.description!.includes('. ');
}

/** Settings that read the same share a row, and those that `ofSink` describes point there. */
function table(title: string, settings: Setting[], ofSink: Setting[] = []) {
  const rows = new Map<string, string[]>();
  for (const setting of settings) {
    const text = meaningOf(setting);
    const isRepeat = ofSink.some(
      (other) => other.name === setting.name && meaningOf(other) === text,
    );
    const meaning = isRepeat ? 'As in [`sink`](#sink).' : text;
    rows.set(meaning, [...(rows.get(meaning) ?? []), `\`${setting.name}${defaultOf(setting)}\``]);
  }
  const lines = [...rows].map(
    ([meaning, names]) => `| ${names.join(', ')} | ${meaning.replaceAll('|', '\\|')} |`,
  );
  return [`### ${title}`, '', '| Setting | Meaning |', '|---|---|', ...lines].join('\n');
}

function meaningOf({ shape, isRequired }: Setting) {
  const description = shape.description!;
  const choices = shape.branches
    .flatMap(({ const: only, enum: all = [] }) => (only === undefined ? all : [only]))
    .map((choice) => `\`${choice}\``);
  const areNamed = choices.every((choice) => description.includes(choice));
  return [isRequired && 'Required.', description, !areNamed && `Takes ${choices.join(', ')}.`]
    .filter(Boolean)
    .join(' ');
}

function defaultOf({ shape: { default: value } }: Setting) {
  return value === undefined || value === '' || typeof value === 'object'
    ? ''
    : `: ${stringify(value).trim()}`;
}
