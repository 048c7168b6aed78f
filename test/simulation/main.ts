import { Command, InvalidArgumentError } from 'commander';
import { simulate, simulateSeeds } from './simulate.js';

function wholeNumber(text: string) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

const { seeds, from, trace, tables, keyed } = new Command('npm run simulate --')
  .description('Runs the commit protocol through seeded faults, on a virtual clock.')
  .option('--tables', 'write Iceberg tables')
  .option('--keyed', "write a database's changes to a keyed table")
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 2000)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--trace <seed>', 'replay one seed and print every step', wholeNumber)
  .parse()
  .opts<{ seeds: number; from: number; trace?: number; tables?: boolean; keyed?: boolean }>();

if (trace === undefined) {
  const { failures, tally } = await simulateSeeds(from, seeds, { tables, keyed });
  for (const name of Object.keys(tally).sort())
    console.log(`${String(tally[name]).padStart(9)} ${name}`);
  for (const { seed, violations } of failures) {
    console.log(`Seed ${seed} failed:\n  ${violations.join('\n  ')}`);
    console.log(
      `Replay it with: npm run simulate -- ${keyed ? '--keyed ' : tables ? '--tables ' : ''}--trace ${seed}`,
    );
    process.exitCode = 1;
  }
  if (failures.length === 0) console.log(`Seeds ${from} to ${from + seeds - 1} passed.`);
} else {
  const { violations } = await simulate(trace, { tables, keyed, print: console.log });
  if (violations.length > 0) process.exitCode = 1;
}
