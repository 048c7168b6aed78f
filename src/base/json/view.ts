/** One value of a document. Valid until the next record is read. */
export type JsonNode = number;

export const MISSING: JsonNode = -1;

export const Kind = {
  Null: 0,
  False: 1,
  True: 2,
  Number: 3,
  String: 4,
  Array: 5,
  Object: 6,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

/** By kind, for messages. */
export const KIND_NAMES = [
  'null',
  'a boolean',
  'a boolean',
  'a number',
  'text',
  'an array',
  'an object',
];

/** A member's name, prepared once so that looking it up creates nothing. */
export interface JsonName {
  readonly text: string;
  readonly utf8: Buffer;
  /** A view of `utf8`. */
  readonly words: DataView;
  /** `utf8`, one character a byte. */
  readonly latin1: string;
  /** In one document, which then finds the name faster; or zero. */
  readonly id: number;
  /** Where it was among the members of the last object that had it. */
  lastIndex: number;
}

export function jsonName(text: string): JsonName {
  const utf8 = Buffer.from(text);
  const words = new DataView(utf8.buffer, utf8.byteOffset, utf8.length);
  return { text, utf8, words, latin1: utf8.toString('latin1'), id: 0, lastIndex: 0 };
}
