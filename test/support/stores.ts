import { execFileSync } from 'node:child_process';
import { buffer } from 'node:stream/consumers';
import type { Test } from 'tap';
import { crc64 } from '../../src/base/bytes/checksums.js';
import { OssEmulator, type EmulatorOptions } from './oss-emulator/index.js';
import { parseLocation, type BucketLocation } from '../../src/stores/location.js';
import { openOssStore, type OssOptions } from '../../src/stores/oss/oss-store.js';
import { storeSettings, type StoreSettings } from '../../src/stores/settings.js';
import type { UploadPart, Store } from '../../src/stores/store.js';
import { collect } from './collect.js';

export async function startEmulator(t: Test, options?: EmulatorOptions) {
  const emulator = await OssEmulator.start(options);
  t.teardown(() => emulator.stop());
  return emulator;
}

/** A store on the emulator's `sink/` prefix, on a machine that has no metadata service. */
export async function openEmulated(
  t: Test,
  emulator: Pick<OssEmulator, 'env' | 'settings'>,
  { settings, ...options }: OssOptions & { settings?: Partial<StoreSettings> } = {},
) {
  const parsed = storeSettings.parse({ ...emulator.settings('sink'), ...settings });
  const location = parseLocation(parsed.url) as BucketLocation;
  const store = await openOssStore(location, parsed, {
    machine: { env: emulator.env },
    ...options,
  });
  t.teardown(() => store.close());
  return store;
}

/** A self-signed certificate for the emulator's default bucket, with its key, as one PEM text. */
export function emulatorCertificate() {
  const names = 'subjectAltName=IP:127.0.0.1,DNS:penstock.oss-cn-hangzhou.aliyuncs.com';
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -days 2';
  return execFileSync(
    'openssl',
    [...request.split(' '), '-subj', '/CN=emulator', '-addext', names],
    {
      encoding: 'utf8',
      stdio: 'pipe',
    },
  );
}

export function partOf(buffers: Uint8Array[], number = 1, position = 0): UploadPart {
  const bytes = Buffer.concat(buffers);
  return { number, position, buffers, size: bytes.length, crc64: crc64(bytes) };
}

/** Uploads one part for each body, and stops short of completing. */
export async function stage(store: Store, key: string, ...bodies: (Buffer | string)[]) {
  const upload = { key, uploadId: await store.beginUpload(key) };
  const etags: string[] = [];
  let position = 0;
  for (const body of bodies) {
    const part = partOf([Buffer.from(body)], etags.length + 1, position);
    etags.push(await store.uploadPart(upload, part));
    position += part.size;
  }
  await store.flushUpload(upload);
  return { upload, etags };
}

export async function publish(store: Store, key: string, ...bodies: (Buffer | string)[]) {
  const { upload, etags } = await stage(store, key, ...bodies);
  return store.completeUpload(upload, etags);
}

export async function keysIn(store: Store, prefix = '', pageSize?: number) {
  return (await collect(store.list(prefix, { pageSize }))).map(({ key }) => key);
}

export async function textOf(store: Store, key: string) {
  return (await buffer(store.read(key))).toString();
}
