import { messageOf } from '../../base/errors.js';
import { JsonDocument } from '../../base/json/document.js';
import { SettingError } from '../../base/setting-error.js';
import type { PipelineFiles } from '../pipeline-files.js';
import { parseAvroSchemas } from './schema.js';

/** Returns the file's text, if that is a schema. */
export async function readSchemaFile(path: string, files: PipelineFiles): Promise<string> {
  const text = await files.read(path);
  const bytes = Buffer.from(text);
  try {
    // Unlike `JSON.parse`, it says where a mistake is in every version of Node.
    new JsonDocument().parse(bytes);
    parseAvroSchemas([text]);
    return text;
  } catch (error) {
    const [, why, byte] = /^(.*?)(?: at byte (\d+))?$/s.exec(messageOf(error))!;
    const line = byte && bytes.toString('latin1', 0, Number(byte) - 1).split('\n').length;
    const message = `${path}${line ? `:${line}` : ''}: ${why}`;
    throw new SettingError('config.schema', message, { path: ['schema'] });
  }
}
