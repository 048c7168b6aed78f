import koffi, { type LibraryHandle } from 'koffi';
import { unlessThrown } from '../../base/errors.js';

export const GSSAPI_FILE = 'libgssapi_krb5.so.2';

/**
 * Node exports its own OpenSSL, and the Kerberos of RHEL 8 and its kin crashes on that. `deep` keeps
 * it to the system's, if this is the first to load it. It would also bypass a preloaded `malloc`.
 */
export const gssapiLibrary: LibraryHandle | undefined = unlessThrown(() =>
  koffi.load(GSSAPI_FILE, { deep: !process.env.LD_PRELOAD }),
);
