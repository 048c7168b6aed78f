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
    parseAvroSchemas([text], () => {
      throw new Error(
        'a decimal would be read as bytes. Give its `precision` and `scale` as numbers with no ' +
          'quotes, and a scale of at most the precision',
      );
    });
    return text;
  } catch (error) {
    const [, why, byte] = /^(.*?)(?: at byte (\d+))?$/s.exec(messageOf(error))!;
    const [, name] = /^the type (.*) is not defined$/s.exec(why!) ?? [];
    const at = name ? bytes.indexOf(JSON.stringify(name)) : Number(byte) - 1;
    const line = at >= 0 && bytes.toString('latin1', 0, at).split('\n').length;
    const message = `${path}${line ? `:${line}` : ''}: ${why}`;
    throw new SettingError('config.schema', message, { path: ['schema'] });
  }
}
