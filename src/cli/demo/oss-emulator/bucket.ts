import { randomBytes } from 'node:crypto';
import btree from 'sorted-btree';
import { sum } from '../../../base/collections.js';
import { combineCrc64 } from '../../../base/bytes/checksums.js';
import { compareKeys } from '../../../stores/keys.js';
import type { Bodies, Body } from './bodies.js';

export type Versioning = 'off' | 'enabled' | 'suspended';

/** Headers given when an object is begun and returned with it: class, encryption, type, metadata. */
export type Attributes = Record<string, string>;

export interface EmulatedObject extends Omit<Body, 'source'> {
  key: string;
  type: 'Normal' | 'Multipart' | 'Appendable';
  bodies: Body[];
  attributes: Attributes;
  modifiedAt: number;
}

export interface EmulatedUpload {
  key: string;
  uploadId: string;
  attributes: Attributes;
  initiatedAt: number;
  parts: Map<number, Body>;
}

interface Version {
  id: string;
  /** Absent from a delete marker. */
  object?: EmulatedObject;
}

const NULL_VERSION = 'null';

/** In key order, so that a page of a listing costs its own length and one search. */
class SortedMap<T> extends btree.default<string, T> {
  /** The values whose key starts with `prefix` and sorts after `after`. */
  *scan(prefix = '', after = ''): Generator<T> {
    for (const [key, value] of this.entries(compareKeys(prefix, after) > 0 ? prefix : after)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield value;
    }
  }
}

export function totalsOf(bodies: Body[]): { size: number; crc64: bigint } {
  return {
    size: sum(bodies, (body) => body.size),
    crc64: bodies.reduce((crc, body) => combineCrc64(crc, body.crc64, body.size), 0n),
  };
}

/** The state of the one bucket. Every change is synchronous, and so atomic. */
export class EmulatedBucket {
  readonly objects = new SortedMap<EmulatedObject>([], compareKeys);
  /** By `uploadKey`. */
  readonly uploads = new SortedMap<EmulatedUpload>([], compareKeys);
  /** Oldest first. */
  readonly versions = new Map<string, Version[]>();

  constructor(
    readonly name: string,
    readonly bodies: Bodies,
    public versioning: Versioning = 'off',
    /** A retention policy protects every object. */
    readonly worm = false,
  ) {}

  put(object: Omit<EmulatedObject, 'size' | 'crc64' | 'modifiedAt'>): void {
    this.publish(object.key, { ...object, ...totalsOf(object.bodies), modifiedAt: Date.now() });
  }

  delete(key: string, versionId?: string): Record<string, string> {
    if (versionId === undefined && this.versioning !== 'off') {
      this.publish(key);
      return { ...this.versionHeader(key), 'x-oss-delete-marker': 'true' };
    }
    this.setVersions(key, this.versionsWithout(key, versionId ?? NULL_VERSION));
    return {};
  }

  versionHeader(key: string): Record<string, string> {
    const id = this.versions.get(key)?.at(-1)?.id;
    return id && this.versioning !== 'off' ? { 'x-oss-version-id': id } : {};
  }

  endUpload(upload: EmulatedUpload): void {
    this.uploads.delete(uploadKey(upload.key, upload.uploadId));
    this.bodies.discard(upload.parts.values());
  }

  /** Makes `object`, or else a delete marker, current. */
  private publish(key: string, object?: EmulatedObject): void {
    const id = this.versioning === 'enabled' ? randomBytes(24).toString('base64url') : NULL_VERSION;
    this.setVersions(key, [...this.versionsWithout(key, id), { id, object }]);
  }

  private versionsWithout(key: string, id: string): Version[] {
    const versions = this.versions.get(key) ?? [];
    this.bodies.discard(versions.find((version) => version.id === id)?.object?.bodies ?? []);
    return versions.filter((version) => version.id !== id);
  }

  private setVersions(key: string, versions: Version[]): void {
    if (versions.length > 0) this.versions.set(key, versions);
    else this.versions.delete(key);
    const current = versions.at(-1)?.object;
    if (current) this.objects.set(key, current);
    else this.objects.delete(key);
  }
}

/** Sorts by key and then by ID, as OSS lists uploads. */
export function uploadKey(key: string, uploadId: string): string {
  return `${key}\0${uploadId}`;
}
