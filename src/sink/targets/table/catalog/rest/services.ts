// What the clouds' own catalogs need, and do.
import type { CatalogSettings } from '../../../../../formats/iceberg/catalog-settings.js';

export interface Service {
  /** The name to sign for. */
  name: string;
  region: string;
  isAlibabas: boolean;
  /** It owns its tables' bucket, and merges their files itself. */
  isManaged: boolean;
  /** The host is one for use inside the region. */
  isInternal: boolean;
}

const HOSTS = {
  osstables: /(?:^|\.)([^.]+?)(?:-internal)?\.oss-tables\.aliyuncs\.com$/,
  DlfNext: /^([^.]+?)(?:-vpc)?\.dlf\.aliyuncs\.com$/,
  s3tables: /(?:^|\.)s3tables(?:-fips)?\.([^.]+)(?:\.vpce)?\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$/,
  glue: /(?:^|\.)glue(?:-fips)?\.([^.]+)(?:\.vpce)?\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$/,
};

/** Undefined for a catalog that is none of these, and has no `sigv4`. */
export function serviceOf({ uri, warehouse, sigv4 }: CatalogSettings): Service | undefined {
  const { hostname } = new URL(uri);
  const known = Object.entries(HOSTS).flatMap(([service, host]) => {
    const region = host.exec(hostname)?.[1];
    return region ? { service, region } : [];
  });
  const { service: name, region } = sigv4 ?? known[0] ?? {};
  if (!name || !region) return undefined;
  const isAlibabas = name === 'osstables' || name === 'DlfNext';
  const isManaged = isAlibabas || name === 's3tables' || /\bs3tablescatalog\//.test(`${warehouse}`);
  return { name, region, isAlibabas, isManaged, isInternal: /-(internal|vpc)\./.test(hostname) };
}
