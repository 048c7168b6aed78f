import { ERROR_CODES, type ErrorArea } from '../src/base/error-codes.js';

export const ERRORS_PAGE = new URL('../docs/errors.md', import.meta.url);

const HEAD = `# Error codes

<!-- Made by \`npm run docs\` from src/base/error-codes.ts. -->

Each error, warning and dead letter has a code, such as \`store.denied\`, and a message that names the cause and
the place. Codes are stable, so match on them and not on messages. The [runbook](runbook.md) covers lag, alerts
and stopped partitions.
`;

const AREAS: Record<ErrorArea, [title: string, lead: string]> = {
  usage: ['The command line', 'A command that fails with one of these exits with 2.'],
  config: ['The config', 'A command that fails with one of these exits with 2.'],
  kafka: ['Kafka', 'A running daemon waits out an outage.'],
  batch: ['Record batches', 'These stop the partition.'],
  record: ['Records', 'The record becomes a dead letter, with the code as its reason.'],
  transform: [
    'Modules and workers',
    'A record on which a module throws, hangs, crashes or returns a bad result becomes a dead letter. If more\n' +
      'than ten workers die or hang with no record getting through, the partition stops: mend the module, and reload.',
  ],
  format: ['Files', 'These come from reading or building a file.'],
  log: ['The commit log', 'These concern the record of what has been stored.'],
  schema: ['Schemas', "These concern a sink's [one schema](schemas.md)."],
  table: ['Tables', 'A partition whose table cannot be written stops.'],
  catalog: ['Catalogs', 'At start the daemon exits. Later, commits wait and are tried again.'],
  store: [
    'Stores',
    'A running daemon tries again after an outage, and after a refusal that can be mended.',
  ],
  system: ['The machine and the rest', 'The message has the details.'],
};

/** The whole page, from the table of codes. */
export function errorsPage(): string {
  const sections = Object.entries(AREAS).map(([area, [title, lead]]) => {
    const rows = Object.entries(ERROR_CODES)
      .filter(([code]) => code.startsWith(`${area}.`))
      .map(([code, meaning]) => `| \`${code}\` | ${meaning} |\n`);
    return `## ${title}\n\n${lead}\n\n| Code | Meaning |\n|---|---|\n${rows.join('')}`;
  });
  return [HEAD, ...sections].join('\n');
}
