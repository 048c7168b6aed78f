import type { SchemaTree } from 'hyparquet';
import { parquetMetadata, parquetSchema } from 'hyparquet/src/metadata.js';
import { newShape, Seen, type Shape } from '../schema/shape.js';

/** What makes JSON infer each type. Any other came from a source or a setting, and will again. */
const SEEN: Record<string, number> = {
  BOOLEAN: Seen.Boolean,
  INT64: Seen.Number,
  DOUBLE: Seen.Number | Seen.Fraction,
  DECIMAL: Seen.Number | Seen.Fraction | Seen.BeyondDouble,
  STRING: Seen.String,
  JSON: Seen.Irregular,
};

/** The shape of a file's rows, as far as its footer tells. A column of nulls tells nothing. */
export function footerShape(tail: Uint8Array): Shape {
  const metadata = parquetMetadata(new Uint8Array(tail).buffer);
  const filled = new Set(
    metadata.row_groups
      .flatMap(({ columns }) => columns.flatMap(({ meta_data }) => meta_data ?? []))
      .filter(({ statistics, num_values }) => statistics?.null_count !== num_values)
      .map(({ path_in_schema }) => JSON.stringify(path_in_schema)),
  );

  function shapeOf({ element, children, path }: SchemaTree): Shape {
    const { logical_type, type, name, scale = 0 } = element;
    const kind = logical_type?.type ?? type;
    if (kind === 'LIST' || kind === 'MAP') {
      const seen = kind === 'LIST' ? Seen.Array : Seen.Object | Seen.Map;
      return { ...newShape(seen), element: shapeOf(children[0]!.children.at(-1)!) };
    }
    if (!kind) {
      const members = new Map(children.map((child) => [child.element.name, shapeOf(child)]));
      return { ...newShape(Seen.Object), members };
    }
    const isOwn = kind === 'JSON' && /^_+extra$/.test(name);
    const shape = newShape(filled.has(JSON.stringify(path)) && !isOwn ? SEEN[kind] : 0);
    return { ...shape, scale };
  }

  return shapeOf(parquetSchema(metadata));
}
