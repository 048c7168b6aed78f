import { unknownKey } from '../../base/setting-checks.js';
import { likelyMeant } from '../../base/suggestions.js';
import type { SettingShape } from './shape.js';

/** Words for a key that `here` lacks. A right name is often at the wrong depth. */
export function strayKey(name: string, here: SettingShape): string {
  const hint = likelyMeant(name, here.keys) === undefined && placeFor(name, here);
  return hint ? `unknown key "${name}"; ${hint}` : unknownKey(name, here.keys);
}

function placeFor(name: string, here: SettingShape): string | undefined {
  const [section = '', ...rest] = name.split('.');
  if (rest.length > 0 && here.keys.includes(section) && here.child(section).keys.length > 0) {
    return `write "${rest.join('.')}" as a key under "${section}"`;
  }
  const children = sectionsOf('', here);
  const grandchildren = children.flatMap(([path, shape]) => sectionsOf(`${path}.`, shape));
  for (const sections of [children, grandchildren]) {
    const homes = sections.filter(([, { keys }]) => keys.includes(name));
    if (homes.length > 0) return `it goes under ${homes.map(([path]) => `"${path}"`).join(' or ')}`;
  }
  return here.parent?.keys.includes(name) ? 'it goes one level further out' : undefined;
}

function sectionsOf(prefix: string, shape: SettingShape): [path: string, SettingShape][] {
  return shape.keys.map((key) => [prefix + key, shape.child(key)]);
}
