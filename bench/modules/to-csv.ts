import { stringifyJson, type Transform } from 'penstock';

const COLUMNS = process.env.CSV_COLUMNS!.split(',');

function cellOf(value: unknown) {
  const text = typeof value === 'string' ? value : value == null ? '' : stringifyJson(value);
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const toCsv: Transform<Record<string, unknown>, string> = (record) => ({
  ...record,
  value: COLUMNS.map((name) => cellOf(record.value[name])).join(),
});

export default toCsv;
