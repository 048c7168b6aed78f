import { z } from 'zod';
import { size } from '../../base/quantities.js';
import { catalogSettings } from './catalog-settings.js';
import { partitionBySetting } from './partition-by.js';

export const tableSettings = z.strictObject({
  catalog: catalogSettings
    .optional()
    .describe('An Iceberg REST catalog. Without one, tables lie under `url`.'),
  name: z
    .string()
    .optional()
    .describe(
      'The table, as `namespace.table`. It may be a template. The default is `default.{record:topic}` in a ' +
        'catalog; without one, the table is `url` itself, or `{record:topic}` if there are several topics.',
    ),
  partitionBy: partitionBySetting
    .optional()
    .describe(
      'How a new table is partitioned, such as `[day(created_at), "bucket(16, user_id)"]`: by a field ' +
        'itself, or by its `year`, `month`, `day`, `hour`, `bucket` or `truncate`.',
    ),
  key: z
    .array(z.string().min(1))
    .min(1)
    .refine((names) => new Set(names).size === names.length, 'names a field twice')
    .optional()
    .describe(
      'Top-level fields, such as `[id]`. The table then keeps the last row of each key. For ' +
        "changes, the default is the source's key.",
    ),
  limit: z
    .int()
    .min(1)
    .max(2000)
    .default(200)
    .describe('How many tables a template may name in a day. Rows for more are dead letters.'),
  upkeep: z
    .boolean()
    .optional()
    .describe(
      'Merge small files and manifests, and expire snapshots. The default is on for tables that ' +
        'Penstock made, unless the catalog does it.',
    ),
  keepSnapshots: z.int().min(1).default(100).describe('How many snapshots upkeep keeps.'),
  widenBelow: size
    .prefault('8GiB')
    .describe('An inferred column of numbers is widened only if less than this must be rewritten.'),
});

export type TableSettings = z.output<typeof tableSettings>;

export function tableSettingsOf({ table }: { table?: TableSettings | undefined }): TableSettings {
  return table ?? tableSettings.parse({});
}
