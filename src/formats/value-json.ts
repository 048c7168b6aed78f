// Values that JSON has no plain way to write.

/** JSON has no number for NaN or the infinities, and readers take `-0` for the integer 0. */
export function floatingJson(value: number, print: (value: number) => string): string {
  if (!Number.isFinite(value)) return `"${value}"`;
  return Object.is(value, -0) ? '-0.0' : print(value);
}

/** A time that no text can name, such as the largest long for "never", stays a number. */
export function textOrCount<Count>(
  count: Count,
  print: (count: Count) => string | undefined,
): string {
  const text = print(count);
  return text === undefined ? String(count) : `"${text}"`;
}
