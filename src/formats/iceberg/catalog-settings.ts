import { z } from 'zod';

export const catalogSettings = z.strictObject({
  uri: z.string().describe("The REST catalog's address."),
  warehouse: z.string().optional().describe("The warehouse, such as a table bucket's ARN."),
});

export type CatalogSettings = z.output<typeof catalogSettings>;
