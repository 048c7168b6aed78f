import { isInArea, PenstockError } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import { Brokers } from '../wire/brokers.js';
import { connectionOptions, type Properties, whyUnsupported } from '../wire/properties.js';
import { mechanismOf } from './mechanisms.js';

const TIMEOUT_MS = 3 * SECOND;

/** librdkafka drops what `kinit` says, and does not tell that it waits for a KDC. Our own login does. */
export async function whyKerberosFails(properties: Properties): Promise<string | undefined> {
  if (mechanismOf(properties) !== 'GSSAPI' || whyUnsupported(properties)) return undefined;
  const options = { ...connectionOptions(properties), timeoutMs: TIMEOUT_MS };
  let brokers: Brokers | undefined;
  try {
    await (brokers = new Brokers(properties['bootstrap.servers']!, options, 0)).metadata();
    return undefined;
  } catch (error) {
    return error instanceof PenstockError && isInArea(error.code, 'kafka')
      ? error.message
      : undefined;
  } finally {
    brokers?.close();
  }
}
