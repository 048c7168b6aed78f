import { errorMaker } from '../../base/errors.js';
import { excerpt } from '../columns/values.js';
import type { TableSupport } from '../format.js';
import type { TableSettings } from './settings.js';

export const badTable = errorMaker('record.bad-table');
const badName = errorMaker('config.path', 'sink.table.name: ');

const MAX_NAME_BYTES = 255;
const PART = /^[\p{L}\p{M}\p{N}_-]+$/u;
const PLACEHOLDER = /\{[^{}]*\}/g;
const RULE = 'letters, digits, _ and -';

export function isTemplate(name: string): boolean {
  return name.includes('{');
}

/** Whether changes to several source tables can get one name. */
export function mayShareName(template: string): boolean {
  return !template.includes('{source:namespace}') || !template.includes('{source:table}');
}

/** For a template, any name proves a catalog's address and the credentials. */
export function sampleName(template: string): string {
  return template.replace(PLACEHOLDER, 'penstock');
}

export function tableNaming(
  { name, catalog }: TableSettings,
  path: string | undefined,
): TableSupport {
  /** What is wrong with a whole name, if anything. */
  function faultOf(whole: string): string | undefined {
    if (Buffer.byteLength(whole) > MAX_NAME_BYTES)
      return `a name has at most ${MAX_NAME_BYTES} bytes`;
    const parts = whole.split('.');
    if (!parts.every((part) => PART.test(part))) return `a name has ${RULE}, between single dots`;
    if (catalog) return parts.length > 1 ? undefined : 'a catalog needs namespace.table';
    return whole.startsWith('_') ? 'without a catalog, a name cannot start with _' : undefined;
  }

  return {
    template(severalTopics, hasChanges) {
      const byTopic = catalog ? 'default.{record:topic}' : severalTopics ? '{record:topic}' : '';
      // A planned sink has this template as its path.
      const own = name ?? (hasChanges ? '{source:namespace}.{source:table}' : byTopic);
      if (path !== undefined && path !== own) {
        throw errorMaker('config.combination')(
          'sink.path: a table has no folders to choose; use `table.partitionBy` and `table.name`',
        );
      }
      const fault = name === undefined ? undefined : faultOf(name.replace(PLACEHOLDER, 'x'));
      if (fault) throw badName(fault);
      return own;
    },
    nameOf(value, field) {
      // A dot would choose the namespace.
      const part = value?.replaceAll('.', '_');
      if (part !== undefined && PART.test(part)) return part;
      const shown = value === undefined ? 'null or missing' : JSON.stringify(excerpt(value));
      throw badTable(`${field} is ${shown}, and a table's name takes only ${RULE}`);
    },
    checked(whole) {
      const fault = whole === '' ? undefined : faultOf(whole);
      if (fault) throw badTable(`the table cannot be named ${excerpt(whole)}: ${fault}`);
      return whole;
    },
  };
}
