/** Items that are at hand, made as they are taken. */
export type ReadyItems<Item> = IteratorObject<Item, void>;

/** An `await` costs more than a line, so they come in runs. Each must be used up before the next. */
export type Runs<Item> = AsyncGenerator<ReadyItems<Item>, void>;

/** The first item of the next run that has one, and the rest of that run. */
export async function nextRun<Item>(
  runs: Runs<Item>,
): Promise<{ item: Item; run: ReadyItems<Item> } | undefined> {
  for (let run; (run = (await runs.next()).value);) {
    const first = run.next();
    if (!first.done) return { item: first.value, run };
  }
  return undefined;
}
