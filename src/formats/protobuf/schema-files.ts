import { dirname, join } from 'node:path';
import protobuf from 'protobufjs';
import { errnoOf, hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { SettingError } from '../../base/setting-error.js';
import type { PipelineFiles } from '../pipeline-files.js';
import { messagesIn, parseProto, ProtoSchema, type ProtoFile, type ProtoText } from './schema.js';
import type { ProtobufSettings } from './settings.js';
import type { ProtoMessage } from './types.js';
import { GOOGLE_FILES } from './well-known.js';

const MAX_IMPORTS = 500;
const MAX_LISTED = 10;

/** What a worker needs of a `.proto` file. */
export interface SchemaFiles {
  /** The file's own text comes last. */
  texts: ProtoText[];
  message: string | undefined;
}

/** Reads a file and all that it imports, and checks that they define the message. */
export async function readSchemaFiles(
  path: string,
  { message, importPaths }: ProtobufSettings,
  files: PipelineFiles,
): Promise<SchemaFiles> {
  const missing: string[] = [];
  try {
    const main = parseProto({ name: path, text: await files.read(path) });
    const folders = new Set([...importPaths, ...foldersOf(path, main.package), '.']);
    const imported: ProtoFile[] = [];
    const wanted = new Set(main.imports);
    for (const name of wanted) {
      if (GOOGLE_FILES.includes(name)) continue;
      if (wanted.size > MAX_IMPORTS) throw new Error(`${path}: imports over ${MAX_IMPORTS} files`);
      const found = await findImport(name, folders, files);
      if (found) imported.push(parseProto(found));
      else missing.push(name);
      for (const more of found ? imported.at(-1)!.imports : []) wanted.add(more);
    }
    const all = [...imported, main];
    messageIn(all, message);
    return { texts: all.map(({ name, text }) => ({ name, text })), message };
  } catch (error) {
    if (error instanceof PenstockError) throw error;
    const isUndefined = missing.length > 0 && messageOf(error).endsWith('is not defined');
    const cure = isUndefined ? `. No folder has ${missing.join(', ')}: see \`importPaths\`` : '';
    throw new SettingError('config.schema', messageOf(error) + cure, { path: ['schema'] });
  }
}

/** Of the last file, or of one that it imports. */
export function messageIn(files: ProtoFile[], name: string | undefined): ProtoMessage {
  const { name: path, top } = files.at(-1)!;
  const schema = new ProtoSchema(files);
  const own = messagesIn(top);
  const only = own.length === 1 ? own[0] : undefined;
  const type = name === undefined ? only : schema.find(name, top.fullName);
  if (type instanceof protobuf.Type) return schema.messageOf(type);

  const names = own.slice(0, MAX_LISTED).map(({ fullName }) => fullName.slice(1));
  const has = `${names.join(', ') || 'no message'}${own.length > MAX_LISTED ? ' and more' : ''}`;
  const why = name === undefined ? '`message` is needed' : `there is no message ${name}`;
  throw new SettingError('config.schema', `${why}: ${path} has ${has}`, {
    path: name === undefined ? ['schema'] : ['message'],
  });
}

/** The file's folder, and as many above it as its package has names. */
function foldersOf(path: string, own: string): string[] {
  const levels = own === '' ? 0 : own.split('.').length;
  return Array.from({ length: 1 + levels }, (_, up) => join(dirname(path), '../'.repeat(up)));
}

async function findImport(
  name: string,
  folders: Iterable<string>,
  files: PipelineFiles,
): Promise<ProtoText | undefined> {
  for (const folder of folders) {
    const path = join(folder, name);
    try {
      return { name: path, text: await files.read(path) };
    } catch (error) {
      const cause = hasCode(error, 'config.unreadable') && errnoOf((error as Error).cause);
      if (cause !== 'ENOENT' && cause !== 'ENOTDIR') throw error;
    }
  }
  return undefined;
}
