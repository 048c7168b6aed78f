const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees a buffer that an add-on has just made, and that nothing else points at. Left to V8, every
 * few MiB of them cost a full collection. A buffer that is sent to a closed port is gone at once.
 */
export function freeNow(bytes: Uint8Array): void {
  nowhere.postMessage(undefined, [bytes.buffer as ArrayBuffer]);
}
