/** Shares one call among its callers for good. Only a failure makes way for another. */
export function untilSuccess<T>(call: () => Promise<T>): () => Promise<T> {
  let shared: Promise<T> | undefined;
  return () =>
    (shared ??= call().catch((error: unknown) => {
      shared = undefined;
      throw error;
    }));
}

/** Shares a call among those who ask while it is under way. */
export function whileUnderWay<T>(call: () => Promise<T>): () => Promise<T> {
  let shared: Promise<T> | undefined;
  return () => (shared ??= call().finally(() => (shared = undefined)));
}
