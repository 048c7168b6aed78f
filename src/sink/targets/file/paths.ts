export function deadLetterPath(path: string): string {
  return `${path}.dead-letter.jsonl`;
}
