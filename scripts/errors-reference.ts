import { ERROR_CODES, type ErrorArea } from '../src/base/error-codes.js';

export const ERRORS_PAGE = new URL('../docs/errors.md', import.meta.url);

const HEAD = `# Error codes

<!-- Made by \`npm run docs\` from src/base/error-codes.ts. -->

Codes are stable, so match on them and not on messages. A message adds the cause and the place, and often the cure.
A \`usage\` or \`config\` error exits with 2.
`;

const AREAS: Record<ErrorArea, [title: string, lead?: string]> = {
  usage: ['The command line'],
  config: ['The config'],
  kafka: ['Kafka'],
  batch: ['Record batches', 'The partition stops. Mend the broker, or `seek` past the batch.'],
  record: ['Records', 'The record becomes a dead letter.'],
  transform: [
    'Modules and workers',
    'A record on which a module fails becomes a dead letter. ' +
      'If over ten workers die or hang with no record getting through, the partition stops: mend the module, and reload.',
  ],
  format: ['Files'],
  log: ['The commit log'],
  schema: ['Schemas'],
  table: ['Tables'],
  catalog: ['Catalogs', 'At start the daemon exits. Later, commits wait.'],
  store: ['Stores', 'A running daemon waits out an outage, or a refusal that can be mended.'],
  system: ['The machine'],
};

/** The whole page, from the table of codes. */
export function errorsPage(): string {
  const sections = Object.entries(AREAS).map(([area, [title, lead]]) => {
    const rows = Object.entries(ERROR_CODES)
      .filter(([code]) => code.startsWith(`${area}.`))
      .map(([code, meaning]) => `| \`${code}\` | ${meaning} |\n`);
    const table = `| Code | Meaning |\n|---|---|\n${rows.join('')}`;
    return [`## ${title}`, lead, table].filter(Boolean).join('\n\n');
  });
  return [HEAD, ...sections].join('\n');
}
