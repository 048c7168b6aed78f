import { OssEmulator } from '../../support/oss-emulator/index.js';
import type { BucketView } from '../auditor.js';
import { TOPIC } from '../stage.js';
import { bucketTarget } from './bucket.js';
import type { Site } from './target.js';

export function viewOf(oss: OssEmulator): BucketView {
  return {
    objects: async () => oss.objects().map(({ key, size, crc64 }) => [key, `${size}:${crc64}`]),
    read: (key) => oss.read(key),
    uploads: async () => oss.uploads().map(({ key }) => key),
    overwrites: () => oss.overwrites,
  };
}

export async function ossTarget(site: Site) {
  const oss = await OssEmulator.start({ directory: site.directory });
  const reach = { settings: oss.settings(TOPIC), env: oss.env, stop: () => oss.stop() };
  return { ...(await bucketTarget(site, { server: oss, view: viewOf(oss), ...reach })), oss };
}
