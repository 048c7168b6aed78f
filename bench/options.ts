import { InvalidArgumentError } from 'commander';

export function wholeNumber(text: string) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number above 0.');
}

export function decimal(text: string) {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a number.');
}

/** Parses a comma-separated choice among `allowed`. */
export function listOf<Choice extends string>(allowed: readonly Choice[]) {
  return (text: string) => {
    const chosen = (text === 'all' ? [...allowed] : text.split(',')) as Choice[];
    if (chosen.every((choice) => allowed.includes(choice))) return chosen;
    throw new InvalidArgumentError(`Expected all, or some of ${allowed.join(',')}.`);
  };
}
