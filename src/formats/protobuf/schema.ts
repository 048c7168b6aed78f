import protobuf from 'protobufjs';
import { messageOf } from '../../base/errors.js';
import { escapeRegExp } from '../../base/secrets.js';
import { SCALARS, type ProtoField, type ProtoMessage, type ProtoType } from './types.js';
import type { ScalarKind } from './types.js';
import { COMMON_TYPES, formOf, GOOGLE_FILES } from './well-known.js';

const MAX_FIELD_NUMBER = 2 ** 29 - 1;

export interface ProtoText {
  /** As errors show it. */
  name: string;
  text: string;
}

export interface ProtoFile extends ProtoText {
  package: string;
  imports: string[];
  /** The namespace of its package. */
  top: protobuf.NamespaceBase;
}

/** Throws an `Error` that starts with the file's name, and its line if that is known. */
export function parseProto({ name, text }: ProtoText): ProtoFile {
  try {
    const parsed = protobuf.parse(text, new protobuf.Root(), { keepCase: true });
    const { root, package: own = '', imports = [], weakImports = [] } = parsed;
    const top = own ? root.define(own) : root;
    return { name, text, package: own, imports: [...imports, ...weakImports], top };
  } catch (cause) {
    const [, why, line] = /^(.*?)(?: \(line (\d+)\))?$/s.exec(messageOf(cause))!;
    const plain = why!.replace(/^illegal .*'null'.*/, 'the file ends too soon');
    throw new Error(`${name}${line ? `:${line}` : ''}: ${plain}`, { cause });
  }
}

/** A namespace's own messages, in the order that a registry's indexes count them. */
export function messagesIn({ nestedArray }: protobuf.NamespaceBase): protobuf.Type[] {
  return nestedArray.filter((one) => one instanceof protobuf.Type).filter((one) => !isGroup(one));
}

/** The library's own mark, which its typings leave out. */
function isGroup(type: protobuf.Type): boolean {
  return Reflect.get(type, 'group') === true;
}

type Declared = protobuf.Type | protobuf.Enum;

/**
 * Resolves the names in some files, as far as a message needs. Options and extensions change no
 * value, so whatever only they need may be missing. The library's own lookup is not used, since it
 * also searches inner scopes and can pick another type than protoc does.
 */
export class ProtoSchema {
  private readonly declared = new Map<string, { type: Declared; file: ProtoFile | undefined }>();
  /** The full names of packages and messages. */
  private readonly scopes = new Set<string>();
  private readonly resolved = new Map<Declared, ProtoType>();

  constructor(files: ProtoFile[]) {
    const common = COMMON_TYPES.map((text) => parseProto({ name: '', text }));
    for (const file of [...common, ...files]) this.declare(file.top.root, file);
    for (const name of GOOGLE_FILES) {
      this.declare(protobuf.Root.fromJSON(protobuf.common.get(name)!), undefined);
    }
  }

  /** Finds a name as protoc would from inside `scope`, which is a full name such as `.shop`. */
  find(name: string, scope: string): Declared | undefined {
    if (name.startsWith('.')) return this.declared.get(name)?.type;
    const [first] = name.split('.', 1);
    for (let outer = scope; ; outer = outer.slice(0, outer.lastIndexOf('.'))) {
      const found = this.declared.get(`${outer}.${name}`)?.type;
      if (found || outer === '' || (first !== name && this.scopes.has(`${outer}.${first}`))) {
        return found;
      }
    }
  }

  /** Throws an `Error` that starts with the place of the field at fault. */
  messageOf(type: protobuf.Type): ProtoMessage {
    try {
      return this.resolve(type) as ProtoMessage;
    } catch (error) {
      // Some are only half made.
      this.resolved.clear();
      throw error;
    }
  }

  private declare(scope: protobuf.ReflectionObject, file: ProtoFile | undefined): void {
    if (scope instanceof protobuf.Type || scope instanceof protobuf.Enum) {
      this.declared.set(scope.fullName, { type: scope, file });
    }
    if (!(scope instanceof protobuf.Namespace)) return;
    this.scopes.add(scope.fullName);
    for (const inner of scope.nestedArray) this.declare(inner, file);
  }

  private resolve(type: Declared): ProtoType {
    const known = this.resolved.get(type);
    if (known) return known;
    if (type instanceof protobuf.Enum) {
      // Of aliases, the first counts.
      const values = Object.entries(type.values).reverse();
      const names = new Map(values.map(([name, number]) => [number, name]));
      return this.resolved.set(type, { kind: 'enum', names }).get(type)!;
    }
    const { fullName, fieldsArray } = type;
    const form = formOf(fullName);
    const message: ProtoMessage = { kind: 'message', name: fullName.slice(1), form, fields: [] };
    // Known before its fields are resolved, since they may refer to it.
    this.resolved.set(type, message);
    const isImplicit = hasImplicitFields(type);
    const fields = fieldsArray.filter(({ declaringField }) => !declaringField);
    message.fields = fields.map((field, index) => ({
      ...this.fieldOf(field, type, isImplicit),
      choice: field.partOf ? fields.indexOf(field.partOf.fieldsArray[0]!) : index,
    }));
    return message;
  }

  private fieldOf(
    field: protobuf.Field,
    parent: protobuf.Type,
    isImplicit: boolean,
  ): Omit<ProtoField, 'choice'> {
    const { id: number } = field;
    if (number < 1 || number > MAX_FIELD_NUMBER) {
      throw this.mistake(field, parent, `a field cannot have the number ${number}`);
    }
    const inner = this.find(field.type, parent.fullName);
    const isMessage = inner instanceof protobuf.Type;
    const name = isMessage && isGroup(inner) ? field.name.toLowerCase() : field.name;
    // A registry that was given a descriptor spells out a map's entry.
    const isEntry = isMessage && field.repeated && inner.getOption('map_entry') === true;
    if (isEntry && inner.fieldsById[1] && inner.fieldsById[2]) {
      const [key, value] = [1, 2].map((id) => this.typeOf(inner.fieldsById[id]!, inner));
      if (key!.kind !== 'message')
        return { name, number, rule: 'map', type: entryOf(key!, value!) };
    }
    const type = this.typeOf(field, parent);
    if (field instanceof protobuf.MapField) {
      const key = { kind: field.keyType as ScalarKind };
      return { name, number, rule: 'map', type: entryOf(key, type) };
    }
    if (field.repeated) return { name, number, rule: 'list', type };
    const presence = presenceOf(field);
    const hasZero = presence === undefined ? isImplicit : presence === 'IMPLICIT';
    const isOptional = !hasZero || field.partOf !== null || type.kind === 'message';
    return { name, number, rule: isOptional ? 'optional' : 'implicit', type };
  }

  private typeOf(field: protobuf.Field, parent: protobuf.Type): ProtoType {
    if (Object.hasOwn(SCALARS, field.type)) return { kind: field.type as ScalarKind };
    const type = this.find(field.type, parent.fullName);
    if (!type) throw this.mistake(field, parent, `the type ${field.type} is not defined`);
    return this.resolve(type);
  }

  /** The library keeps no line of a field. */
  private mistake({ name, type }: protobuf.Field, parent: protobuf.Type, why: string): Error {
    const { name: file, text } = this.declared.get(parent.fullName)!.file!;
    const at = text.search(new RegExp(String.raw`${escapeRegExp(type)}[\s>]+${name}\s*=`));
    return new Error(`${file}${at < 0 ? '' : `:${text.slice(0, at).split('\n').length}`}: ${why}`);
  }
}

/** Whether a field with no word on it has a zero in place of presence, as in proto3. */
function hasImplicitFields(type: protobuf.Type): boolean {
  let top = type;
  while (top.parent instanceof protobuf.Type) top = top.parent;
  // The library names every edition but proto3, and gives a file's features to its messages.
  const { edition } = top.toJSON();
  return edition === undefined || presenceOf(top) === 'IMPLICIT';
}

function presenceOf(declared: protobuf.ReflectionObject): string | undefined {
  const features = declared.getOption('features') as { field_presence?: string } | undefined;
  return features?.field_presence;
}

function entryOf(key: ProtoType, value: ProtoType): ProtoMessage {
  return {
    kind: 'message',
    name: 'a map',
    form: 'object',
    fields: [
      { name: 'key', number: 1, type: key, rule: 'implicit', choice: 0 },
      { name: 'value', number: 2, type: value, rule: 'implicit', choice: 1 },
    ],
  };
}
