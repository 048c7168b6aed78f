import type { Store, StoredObject } from './store.js';

export interface ListOptions {
  pageSize?: number;
  /** Only keys that sort after this text. */
  after?: string;
}

/** A store whose listings can jump ahead, which readers need and the commit protocol does not. */
export interface BrowsableStore extends Store {
  list(prefix: string, options?: ListOptions): AsyncIterable<StoredObject>;
}
