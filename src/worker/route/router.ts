import { errorMaker, PenstockError } from '../../base/errors.js';
import { MAX_FOLDER_BYTES, MAX_SEGMENT_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { EMPTY_FOLDER, escapeValue, NULL_FOLDER, unhide } from '../../formats/folder-names.js';
import type { SourceTable } from '../../formats/change.js';
import type { TableSupport } from '../../formats/format.js';
import { compareBytes } from '../../base/json/strings.js';
import { Kind } from '../../base/json/view.js';
import { routingReader, type ReadField, type Scope } from '../fields/fields.js';
import { mayBeAmbiguous } from '../fields/reserved.js';
import type { Row } from '../row.js';
import { formatTime, resolutionOf, type Resolution } from '../time/pattern.js';
import type { Zone } from '../../formats/time/zone.js';
import { parsePathTemplate, type FieldPart, type PathPart } from './path-template.js';

const badFolder = errorMaker('record.bad-folder');

export interface Folder {
  readonly path: string;
  /** When the time span that it stands for ends. */
  readonly end: number | undefined;
}

/** A folder, and what it was made from. */
interface Entry extends Folder {
  readonly wallStart: number;
  readonly values: Uint8Array;
}

const CACHED_FOLDERS = 20_000;

/** Finds a row's folder. A name is made once; after that, finding it creates nothing. */
export class Router {
  private readonly parts: PathPart[];
  private readonly resolution: Resolution | undefined;
  private readonly step: number;
  /** The placeholders that may differ between the records of one chunk. */
  private readonly readers: ReadField[] = [];
  /** Those that cannot differ, but that a row's value may make ambiguous. */
  private readonly checks: ReadField[] = [];
  private readonly fields = new Map<FieldPart, ReadField>();
  /** What those held in the row in hand, as JSON, each followed by a zero. */
  private readonly values = new ByteWriter();
  private readonly cache = new Map<number, Entry>();
  private last: Entry | undefined;
  /** Set if the source's table is all that the readers read. */
  private readonly sourceTableOf: Scope['sourceTableOf'];
  private lastSource: SourceTable | undefined;
  /** The topic and partition that the cache holds for, as far as the path names them. */
  private place = '';

  constructor(
    template: string,
    private readonly zone: Zone,
    scope: Scope,
    /** Set if the template names tables. */
    private readonly tables?: TableSupport,
  ) {
    this.parts = parsePathTemplate(template);
    this.resolution = resolutionOf(this.parts.flatMap((part) => ('time' in part ? part.time : [])));
    this.step = this.resolution?.step ?? Number.MAX_SAFE_INTEGER;
    for (const part of this.parts) {
      if (!('field' in part)) continue;
      const read = part.source
        ? sourceReader(part.source, scope)
        : routingReader(part.field, scope);
      this.fields.set(part, read);
      if (part.field.root !== 'topic' && part.field.root !== 'partition') this.readers.push(read);
      else if (mayBeAmbiguous(part.field, scope)) this.checks.push(read);
    }
    const sources = [...this.fields.keys()].filter(({ source }) => source).length;
    if (sources > 0 && sources === this.readers.length) this.sourceTableOf = scope.sourceTableOf;
  }

  /** Whether the folder depends on more of a row than its time and partition. */
  get readsRows(): boolean {
    return this.readers.length > 0;
  }

  beginChunk(topic: string, partition: number): void {
    const roots = [...this.fields.keys()].map(({ field }) => field.root);
    const place = `${roots.includes('topic') && topic}/${roots.includes('partition') && partition}`;
    if (place === this.place) return;
    this.place = place;
    this.cache.clear();
    this.last = undefined;
  }

  folderOf(row: Row, time: number): Folder {
    for (const check of this.checks) check(row);
    const wallTime = time + this.zone.offsetAt(time);
    const source = this.sourceTableOf?.(row);
    const last = this.lastIfItHolds(wallTime, source !== undefined && source === this.lastSource);
    if (last) return last;
    this.last = this.lookUp(row, wallTime);
    this.lastSource = source;
    return this.last;
  }

  /** The folder that was found last, if it is that of any row with a time in `[first, last]`. */
  knownFolderOf(first: number, last: number): Folder | undefined {
    const offset = this.zone.offsetAt(first);
    if (this.checks.length > 0 || this.zone.offsetAt(last) !== offset) return undefined;
    return this.lastIfItHolds(first + offset) && this.lastIfItHolds(last + offset);
  }

  private lastIfItHolds(wallTime: number, readsTheSame = false): Entry | undefined {
    const { last } = this;
    const isInSpan = last && wallTime >= last.wallStart && wallTime < last.wallStart + this.step;
    return isInSpan && (readsTheSame || this.readers.length === 0) ? last : undefined;
  }

  private lookUp(row: Row, wallTime: number): Entry {
    const { values, readers } = this;
    values.reset(MAX_FOLDER_BYTES * 1024);
    for (const read of readers) {
      const node = read(row);
      if (!row.json.isAbsent(node)) row.json.write(node, values);
      values.byte(0);
    }
    const { buffer, length } = values;
    const span = Math.floor(wallTime / this.step);
    let hash = span | 0;
    for (let i = 0; i < length; i++) hash = Math.imul(hash, 0x01000193) ^ buffer[i]!;
    hash &= 0x3fffffff;

    const wallStart = span * this.step;
    const cached = this.cache.get(hash);
    if (
      cached?.wallStart === wallStart &&
      compareBytes(cached.values, 0, cached.values.length, buffer, 0, length) === 0
    ) {
      return cached;
    }
    const wallEnd = this.resolution?.endOf(wallTime);
    const entry = {
      path: this.render(row, wallTime),
      end: wallEnd === undefined ? undefined : this.zone.lastReaches(wallEnd),
      wallStart,
      values: new Uint8Array(values.view()),
    };
    if (this.cache.size === CACHED_FOLDERS) this.cache.clear();
    this.cache.set(hash, entry);
    return entry;
  }

  private render(row: Row, wallTime: number): string {
    const texts = this.parts.map((part) => {
      if ('literal' in part) return part.literal;
      // Hadoop cannot read a path with a colon in it.
      if ('time' in part) return formatTime(part.time, wallTime).replaceAll(':', '%3A');
      if (this.tables) return this.tables.nameOf(this.textOf(row, part), part.field.text);
      return escapeValue(this.valueOf(row, part), part.separator);
    });
    // A table's name has no escapes, and stands for a folder only where there is no catalog.
    if (this.tables) return this.tables.checked(texts.join(''));
    const segments = texts.join('').split('/').map(unhide);
    const path = segments.join('/');
    const isTooLong = segments.some((segment) => Buffer.byteLength(segment) > MAX_SEGMENT_BYTES);
    if (isTooLong || Buffer.byteLength(path) > MAX_FOLDER_BYTES) throw folderTooLong();
    return path;
  }

  private textOf(row: Row, part: FieldPart): string | undefined {
    const node = this.fields.get(part)!(row);
    return row.json.isAbsent(node) ? undefined : row.json.text(node);
  }

  private valueOf(row: Row, part: FieldPart): Buffer {
    const { json } = row;
    const node = this.fields.get(part)!(row);
    if (json.isAbsent(node)) return Buffer.from(NULL_FOLDER);
    if (json.kind(node) === Kind.Array || json.kind(node) === Kind.Object) {
      throw badFolder(`${part.field.text} is an array or an object, which cannot name a folder`);
    }
    const bytes = json.textBytes(node);
    if (bytes.length > MAX_SEGMENT_BYTES) throw folderTooLong();
    const text = bytes.toString();
    if (text === NULL_FOLDER || text === EMPTY_FOLDER) {
      throw badFolder(`${part.field.text} is ${text}, the name kept for null or empty values`);
    }
    return text === '' ? Buffer.from(EMPTY_FOLDER) : bytes;
  }
}

function sourceReader(part: keyof SourceTable, { json, sourceTableOf }: Scope): ReadField {
  if (sourceTableOf) return (row) => json.addText(sourceTableOf(row)[part]);
  throw new PenstockError('config.path', `{source:${part}} needs a \`decode\` that reads changes`);
}

function folderTooLong(): PenstockError {
  return badFolder(
    `The folder is too long: once escaped, a name may have ${MAX_SEGMENT_BYTES} bytes and the ` +
      `whole path ${MAX_FOLDER_BYTES}`,
  );
}
