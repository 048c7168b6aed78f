// A file's schema, with the several ways to spell a list or a map made one.
import type { SchemaTree } from 'hyparquet';
import { getSchemaPath } from 'hyparquet/src/schema.js';
import type { ColumnType, StructType } from '../../columns/types.js';
import type { ParquetFile } from './file.js';
import { type Leaf, type LeafLevels, scalarOf } from './leaf.js';

const WIDTHS = { BOOLEAN: 1, INT32: 4, FLOAT: 4, INT64: 8, DOUBLE: 8, INT96: 12, BYTE_ARRAY: 0 };

export interface StoredField extends LeafLevels {
  kind: 'struct' | 'list' | 'map' | 'scalar';
  /** `element`, `key` or `value` in a list or a map. */
  name: string;
  id: number | undefined;
  children: StoredField[];
  /** Of a list or a map. */
  entry?: LeafLevels;
  leaf?: Leaf;
}

export function fieldsOf(file: ParquetFile): StoredField {
  let leaves = 0;

  function below(parent: LeafLevels, { element }: SchemaTree): LeafLevels {
    const presence = element.repetition_type;
    return {
      definition: parent.definition + Number(presence !== 'REQUIRED'),
      repetition: parent.repetition + Number(presence === 'REPEATED'),
    };
  }

  function fieldOf(tree: SchemaTree, parent: LeafLevels, name = tree.element.name): StoredField {
    const levels = below(parent, tree);
    if (levels.repetition === parent.repetition) return valueOf(tree, levels, name);
    const children = [valueOf(tree, levels, 'element')];
    const { definition, repetition } = parent;
    const id = tree.element.field_id;
    return { kind: 'list', name, id, definition, repetition, entry: levels, children };
  }

  function valueOf(
    { element, children }: SchemaTree,
    levels: LeafLevels,
    name: string,
  ): StoredField {
    const { type, field_id: id } = element;
    const { definition, repetition } = levels;
    const own = { name, id, definition, repetition };
    if (type) {
      const width = type === 'FIXED_LEN_BYTE_ARRAY' ? element.type_length! : WIDTHS[type];
      const leaf = { index: leaves++, element, width, definition, repetition };
      return { kind: 'scalar', ...own, children: [], leaf };
    }
    const annotation = element.logical_type?.type ?? element.converted_type ?? '';
    const [inner] = children;
    const isRepeating = children.length === 1 && inner!.element.repetition_type === 'REPEATED';
    if (!inner || !isRepeating || !/^(LIST|MAP)/.test(annotation)) {
      return { kind: 'struct', ...own, children: children.map((one) => fieldOf(one, levels)) };
    }
    const entry = below(levels, inner);
    const [first, second] = inner.children;
    if (annotation !== 'LIST' && first && inner.children.length === 2) {
      const pair = [fieldOf(first, entry, 'key'), fieldOf(second!, entry, 'value')];
      return { kind: 'map', ...own, entry, children: pair };
    }
    // In older files, what repeats is the element itself.
    const isOld =
      !first || second || ['array', `${element.name}_tuple`].includes(inner.element.name);
    const item = isOld ? valueOf(inner, entry, 'element') : fieldOf(first, entry, 'element');
    return { kind: 'list', ...own, entry, children: [item] };
  }

  try {
    const root = getSchemaPath(file.metadata.schema, [])[0]!;
    const levels = { definition: 0, repetition: 0 };
    const children = root.children.map((one) => fieldOf(one, levels));
    return { kind: 'struct', name: '', id: undefined, ...levels, children };
  } catch (cause) {
    throw file.explain(cause);
  }
}

/** The columns that hold a file's rows as they are. It gives the fields new ids, to match them. */
export function ownColumnsOf(file: ParquetFile, root: StoredField): StructType {
  let lastId = 0;
  function typeOf(field: StoredField): ColumnType {
    const { kind, children, leaf } = field;
    const id = (field.id = ++lastId);
    if (kind === 'scalar') return { ...scalarOf(leaf!), id };
    if (kind === 'struct') {
      return { kind, id, fields: children.map((one) => ({ name: one.name, type: typeOf(one) })) };
    }
    const element = typeOf(children.at(-1)!);
    if (kind === 'list') return { kind, id, element };
    const key = children[0]!.leaf;
    if (!key) throw file.unreadable(`the keys of the map ${field.name} are nested`);
    return { kind, id, element, key: scalarOf(key) };
  }
  return typeOf(root) as StructType;
}
