import { PenstockError } from '../../base/errors.js';
import type { BrowsableStore } from '../browsable.js';
import type { OssLocation } from '../location.js';
import type { StoreSettings } from '../settings.js';
import { Bucket } from './bucket.js';
import { Connection, type ConnectionOptions } from './connection.js';
import { Credentials } from './credentials.js';
import { chooseKeySource } from './key-sources.js';
import { thisMachine, type Machine } from './machine.js';
import { OssStore } from './oss-store.js';
import { findTarget } from './target.js';

export interface OssOptions extends ConnectionOptions {
  machine?: Machine;
  /** How often temporary keys are checked for nearing their expiry. */
  keyCheckMs?: number;
}

export async function openOssStore(
  location: OssLocation,
  settings: StoreSettings,
  { machine = thisMachine(), keyCheckMs, ...connectionOptions }: OssOptions = {},
): Promise<BrowsableStore> {
  if (settings.encryptionKeyId && settings.encryption !== 'KMS') {
    throw new PenstockError('config.store', 'encryptionKeyId needs encryption: KMS');
  }
  const target = await findTarget(location, settings, machine);
  const credentials = await Credentials.from(chooseKeySource(machine), keyCheckMs);
  const connection = new Connection(target, credentials, connectionOptions);
  return new OssStore(new Bucket(location, connection, settings), settings.storageClass);
}
