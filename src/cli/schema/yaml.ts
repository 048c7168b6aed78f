import type { StructType } from '../../formats/columns/types.js';
import type { Declaration, SchemaPrinter } from '../../formats/printing.js';

/** Any other name is quoted, so that no YAML reader takes it for a number, a boolean or syntax. */
const PLAIN_NAME = /^(?!(?:true|false|null|yes|no|on|off)$)[\p{L}_][\p{L}\p{N}_.-]*$/iu;
const PLAIN_TYPE = /^[a-z-]+\([a-z]+\)$/;
/** YAML's limit for a key with no `?` before it is 1,024 characters, escapes included. */
const SHORT_NAME = 150;

/** The lines to paste under `sink`. */
export function yamlLines(columns: StructType, printer: SchemaPrinter): string[] {
  const notes: string[] = [];
  const settings = printer.declare(columns, (text) => notes.push(`# ${text}.`));
  return [...notes, ...linesOf(settings)];
}

function linesOf(mapping: Declaration): string[] {
  if (typeof mapping === 'string') return [scalar(mapping)];
  if (Array.isArray(mapping)) {
    return mapping.flatMap((item) => linesOf(item).map((line, at) => (at ? '  ' : '- ') + line));
  }
  return [...mapping].flatMap(([name, value]) => {
    const key = name.length > SHORT_NAME ? [`? ${scalar(name)}`, ':'] : [`${scalar(name)}:`];
    const short = oneLine(value);
    if (short === undefined) return [...key, ...linesOf(value).map((line) => `  ${line}`)];
    return [...key.slice(0, -1), `${key.at(-1)} ${short}`];
  });
}

/** A scalar, or a list of one. */
function oneLine(value: Declaration): string | undefined {
  if (typeof value === 'string') return scalar(value);
  const inside = Array.isArray(value) && value.length === 1 ? oneLine(value[0]!) : undefined;
  return inside && `[${inside}]`;
}

function scalar(text: string): string {
  return PLAIN_NAME.test(text) || PLAIN_TYPE.test(text) ? text : JSON.stringify(text);
}
