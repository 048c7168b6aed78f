export class Upkeep {
  smallFiles = 0;
  constructor(
    readonly table: unknown,
    readonly tools: unknown,
  ) {}
  run(signal: AbortSignal): Promise<void> {
    return Promise.resolve(signal.throwIfAborted());
  }
}
