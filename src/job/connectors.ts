import type { z } from 'zod';
import { keepSettingsSecret } from '../base/secrets.js';
import { didYouMean } from '../base/suggestions.js';
import type { Connector, Side } from './conduit/api.js';
import { parsePluginName } from './conduit/plugin-name.js';
import { builtInSinks, builtInSources, type pluginSettings } from './settings.js';

const ON_CONDUIT = 'conduit:';

export const BUILT_IN_NAMES: Record<Side, string[]> = {
  source: Object.keys(builtInSources),
  destination: Object.keys(builtInSinks),
};

/** Undefined if the plugin is to run on Conduit. Built-in plugins have no versions to choose from. */
export function builtInName(plugin: string, side: Side): string | undefined {
  const { kind, name } = parsePluginName(plugin);
  return kind !== 'standalone' && BUILT_IN_NAMES[side].includes(name) ? name : undefined;
}

/** Why a job with no Conduit cannot have this plugin. */
export function needsConduit(plugin: string, side: Side): string {
  const options = 'needs the options `brokers` and `conduit`';
  const { kind, name } = parsePluginName(plugin);
  if (plugin.startsWith(ON_CONDUIT) || kind === 'standalone') return `${plugin} ${options}`;
  const names = BUILT_IN_NAMES[side];
  return (
    `unknown plugin "${name}"${didYouMean(name, names, '.')} ` +
    `Built in are ${names.join(', ')}. Any other runs on Conduit, and ${options}`
  );
}

export function onConduit(
  plugin: string,
  side: Side,
  settings: z.output<typeof pluginSettings>,
): Connector {
  const name = plugin.startsWith(ON_CONDUIT) ? plugin.slice(ON_CONDUIT.length) : plugin;
  return { side, plugin: name, settings: asText(settings) };
}

/** Settings as Conduit takes them. Its errors may quote them, so those that look secret are kept. */
export function asText(settings: Record<string, unknown>): Record<string, string> {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  const texts = Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
  keepSettingsSecret(texts);
  return texts;
}
