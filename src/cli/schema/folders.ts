import { unhide } from '../../formats/folder-names.js';
import { parseLocation } from '../../stores/location.js';
import { outlineOf, parsePathTemplate } from '../../worker/route/path-template.js';

/** These stand for values in a path's outline. No fixed text has a control character. */
const VALUE = '\0';
const TOPIC = '\x01';

/** A sink's folders for one topic, as a table sees them. */
export interface Folders {
  /** As Hadoop spells it, down to the last folder that all of the topic's files share. */
  location: string;
  /** Of the `name=value` folders that come next. */
  partitions: string[];
  /** Files lie deeper than those. */
  isNested: boolean;
  /** The location is the topic's alone. */
  namesTopic: boolean;
}

export function foldersOf(url: string, template: string, topic: string): Folders {
  const names = outlineOf(parsePathTemplate(template), VALUE, TOPIC).filter(Boolean);
  const firstVarying = names.findIndex((name) => name.includes(VALUE));
  const shared = names.splice(0, firstVarying < 0 ? names.length : firstVarying);

  const partitions: string[] = [];
  for (const folder of names) {
    const name = /^([^=%\p{Cc}]+)=[^=]+$/u.exec(folder)?.[1];
    if (!name || partitions.some((other) => other.toLowerCase() === name.toLowerCase())) break;
    partitions.push(name);
  }
  const below = shared.map((name) => unhide(name.replaceAll(TOPIC, topic)));
  return {
    location: [hadoopUrl(url), ...below].join('/'),
    partitions,
    isNested: names.length > partitions.length,
    namesTopic: shared.some((name) => name.includes(TOPIC)),
  };
}

/** Hadoop decodes no escapes, and its client for S3 is `s3a`. */
function hadoopUrl(url: string): string {
  const location = parseLocation(url);
  return location.scheme === 'file' ? `file://${location.directory}` : url.replace(/^s3:/, 's3a:');
}
