import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { PenstockError } from '../../../base/errors.js';
import { NEW_MEMORY, type RandomAccess } from '../../parquet/read/file.js';

/** The scratch files of a task, by name. */
export interface Drawer {
  /** Fills all of `target`. */
  read(name: string, offset: number, target: Uint8Array): void;
  /** Makes the file if there is none. */
  append(name: string, bytes: Uint8Array): void;
}

export function sourceIn(drawer: Drawer, name: string): RandomAccess {
  return (offset, length, room = NEW_MEMORY) => {
    const bytes = room(length);
    drawer.read(name, offset, bytes);
    return bytes;
  };
}

/** Names are paths. It keeps one file open for reading, and one for writing. */
export class DiskDrawer implements Drawer {
  private readonly open = new Map<'r' | 'a', { name: string; descriptor: number }>();

  read(name: string, offset: number, target: Uint8Array): void {
    const descriptor = this.descriptorOf(name, 'r');
    for (let at = 0, count; at < target.length; at += count) {
      count = readSync(descriptor, target, at, target.length - at, offset + at);
      if (count > 0) continue;
      throw new PenstockError('system.scratch', 'a scratch file was cut short', {
        retryable: true,
      });
    }
  }

  append(name: string, bytes: Uint8Array): void {
    writeFileSync(this.descriptorOf(name, 'a'), bytes);
  }

  close(): void {
    for (const { descriptor } of this.open.values()) closeSync(descriptor);
    this.open.clear();
  }

  private descriptorOf(name: string, flags: 'r' | 'a'): number {
    const last = this.open.get(flags);
    if (last?.name === name) return last.descriptor;
    const descriptor = openSync(name, flags, 0o600);
    this.open.set(flags, { name, descriptor });
    if (last) closeSync(last.descriptor);
    return descriptor;
  }
}
