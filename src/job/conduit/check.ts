import { hash } from 'node:crypto';
import { PenstockError } from '../../base/errors.js';
import { escapeRegExp } from '../../base/secrets.js';
import { didYouMean } from '../../base/suggestions.js';
import { ConduitRefusal, type ConduitApi, type Connector, type RemotePlugin } from './api.js';
import { parsePluginName } from './plugin-name.js';
import { BUILT_IN_NAMES } from '../connectors.js';

/** Given to a plugin that has the setting, unless the job sets it. */
function saferDefaults(appId: string): Record<string, string> {
  // PostgreSQL takes 63 lower-case letters, digits and `_`. The hash keeps `a-b` from `a.b`.
  const readable = appId.toLowerCase().replace(/\W/g, '_').slice(0, 40);
  const own = `penstock_${readable}_${hash('sha256', appId).slice(0, 8)}`;
  return {
    // With a schema, the PostgreSQL source stops without a word at a NULL `timestamptz`.
    'logrepl.withAvroSchema': 'false',
    // Conduit gives all sources the same two, so jobs would take, and drop, each other's changes.
    'logrepl.slotName': own,
    'logrepl.publicationName': own,
  };
}

/**
 * Holds a connector against Conduit's own list of plugins and parameters, and then has Conduit
 * judge the values.
 */
export async function checkConnector(
  api: ConduitApi,
  connector: Connector,
  appId: string,
): Promise<Connector> {
  const { side, plugin } = connector;
  const refuse = (why: string, cause?: unknown): PenstockError =>
    new PenstockError('config.conduit', `the ${side} ${plugin}: ${why}`, { cause });
  const parametersOf = (offer: RemotePlugin): string[] => Object.keys(offer[`${side}Params`] ?? {});

  const offers = await api.plugins();
  const matches = offers.filter(({ name }) => isAskedFor(plugin, name));
  if (matches.length === 0) {
    const usable = offers.filter((offer) => parametersOf(offer).length > 0);
    throw refuse(noSuchPlugin(connector, usable));
  }
  const parameters = [...new Set(matches.flatMap(parametersOf))];
  const unknown = Object.keys(connector.settings).filter((name) => !isAmong(name, parameters));
  if (unknown.length > 0) {
    if (parameters.length === 0) throw refuse(`the plugin has no ${side}`);
    const hint = (name: string): string =>
      `unknown setting "${name}"${didYouMean(name, parameters, '.')}`;
    const hints = unknown.map(hint);
    const all = hints.every((one) => one.endsWith('?')) ? [] : `It has ${parameters.join(', ')}`;
    throw refuse(hints.concat(all).join(' '));
  }

  const defaults = Object.entries(saferDefaults(appId)).filter(([name]) =>
    parameters.includes(name),
  );
  const settings = { ...Object.fromEntries(defaults), ...connector.settings };
  await api.validate({ ...connector, settings }).catch((error: unknown) => {
    throw error instanceof ConduitRefusal
      ? refuse(`Conduit says: ${error.explanation}`, error)
      : error;
  });
  return { ...connector, settings };
}

function isAskedFor(asked: string, offered: string): boolean {
  const [want, offer] = [parsePluginName(asked), parsePluginName(offered)];
  return (
    want.name === offer.name &&
    ['any', offer.kind].includes(want.kind) &&
    ['latest', offer.version].includes(want.version)
  );
}

function noSuchPlugin({ plugin, side }: Connector, offers: RemotePlugin[]): string {
  const { name } = parsePluginName(plugin);
  const namesakes = offers.filter((offer) => parsePluginName(offer.name).name === name);
  if (namesakes.length > 0) {
    return `Conduit has it only as ${namesakes.map((offer) => offer.name).join(', ')}`;
  }
  const installed = offers.map((offer) => parsePluginName(offer.name).name);
  const names = [...new Set([...BUILT_IN_NAMES[side], ...installed])].sort();
  return `unknown plugin${didYouMean(name, names, '.')} There are ${names.join(', ')}; any other must be installed in Conduit`;
}

/** In a parameter's name, `*` stands for any text. */
function isAmong(setting: string, parameters: string[]): boolean {
  return parameters.some((parameter) =>
    new RegExp(`^${parameter.split('*').map(escapeRegExp).join('.+')}$`).test(setting),
  );
}
