import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { isScalar, isTimeType, storedName, type ColumnType } from '../columns/types.js';

/**
 * A module's scalars have no identity, so one that it moved is known by its value. Small numbers
 * and words are equal by chance, so they must also have kept their name.
 */
export class Copies {
  /** Null where values of several types are equal. */
  private readonly types = new Map<string, ColumnType | null>();

  constructor(private readonly json: JsonDocument) {}

  add(name: string, node: JsonNode, type: ColumnType): void {
    const value = this.valueOf(node);
    const isFraction = type.kind === 'decimal' && value.includes('.');
    const isTelling = isFraction || isTimeType(type) || type.kind === 'binary';
    if (name !== '') this.note(`${value} ${name}`, type);
    if (!this.json.isAbsent(node)) this.note(value, isTelling ? type : null);
  }

  typeOf(name: string, node: JsonNode): ColumnType | undefined {
    const value = this.valueOf(node);
    return this.types.get(`${value} ${name}`) ?? this.types.get(value) ?? undefined;
  }

  private note(key: string, type: ColumnType | null): void {
    const earlier = this.types.get(key);
    const agrees = type && earlier && isScalar(type) && storedName(type) === storedName(earlier);
    this.types.set(key, earlier === undefined || agrees ? type : null);
  }

  private valueOf(node: JsonNode): string {
    const { json } = this;
    const text = json.text(node);
    if (json.kind(node) === Kind.String) return `${text.length}"${text}`;
    return json.kind(node) === Kind.Number ? String(Number(text)) : text;
  }
}
