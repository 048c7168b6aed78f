// The tasks of keyed tables in this thread, on scratch files in memory.
import type { Drawer } from '../../src/formats/iceberg/keys/drawer.js';
import { openKeyTasks } from '../../src/formats/iceberg/keys/tasks.js';
import type { Desk } from '../../src/sink/targets/table/keys/desk.js';
import { collect } from './collect.js';

const runTask = await openKeyTasks({ groupBytes: 1e6 }, { compression: 'none', level: 1 });

export class MemoryDrawer implements Drawer {
  readonly files = new Map<string, Buffer>();

  read(name: string, offset: number, target: Uint8Array) {
    const count = this.files.get(name)!.copy(target, 0, offset);
    if (count < target.length) throw new Error(`${name} ends too soon`);
  }

  append(name: string, bytes: Uint8Array) {
    this.files.set(name, Buffer.concat([this.files.get(name) ?? Buffer.alloc(0), bytes]));
  }
}

/** @param beforeTask Stands for the wait for a worker. */
export function memoryDesk(beforeTask: () => Promise<void>): Desk {
  const drawer = new MemoryDrawer();
  let names = 0;
  return {
    newName: () => `${names++}.keys`,
    put: async (name, bytes) => drawer.append(name, Buffer.concat(await collect(bytes))),
    async *read(name) {
      yield drawer.files.get(name)!;
    },
    async remove(names) {
      for (const name of names) drawer.files.delete(name);
    },
    async run(task) {
      await beforeTask();
      return structuredClone(runTask(drawer, structuredClone(task)));
    },
  };
}
