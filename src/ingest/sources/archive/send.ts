import { sum } from '../../../base/collections.js';
import { KiB, MiB } from '../../../base/units.js';
import type { Fingerprint } from '../../../kafka/batches/chunk.js';
import { appendBatches } from '../../../kafka/batches/packer.js';
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { type Envelope, requireWhole } from '../../../formats/envelope/parse.js';
import type { Outlet } from '../local-reader.js';
import type { Runs } from './runs.js';

const CHUNK_BYTES = MiB;
/** Envelopes are packed soon: those that outlive a garbage collection cost more than their parsing. */
const BATCH_BYTES = 64 * KiB;
/** Stands for what a parsed record takes beyond its bytes. */
const RECORD_OVERHEAD_BYTES = 512;

/** Delivers envelopes, which are in offset order, as the records that they were made from. */
export async function sendEnvelopes(
  envelopes: Runs<Envelope>,
  outlet: Outlet,
  until: number,
  fingerprint?: Fingerprint,
): Promise<void> {
  const batches = new ByteWriter();
  const unpacked: Envelope[] = [];
  let unpackedBytes = 0;

  /** Returns the offset after what it packed. */
  function pack(): number {
    unpackedBytes = 0;
    return appendBatches(unpacked.splice(0), batches);
  }

  const send = (): Promise<void> => outlet.send(batches, () => ({ to: pack(), fingerprint }));
  try {
    for await (const run of envelopes) {
      for (const envelope of run) {
        if (envelope.offset >= until) return;
        const whole = requireWhole(envelope);
        // A position cannot lie between records that share an offset.
        if (envelope.offset !== unpacked.at(-1)?.offset) {
          if (batches.length + unpackedBytes >= CHUNK_BYTES) await send();
          else if (unpackedBytes >= BATCH_BYTES) pack();
        }
        unpacked.push(whole);
        unpackedBytes += sizeOf(whole);
      }
    }
  } finally {
    // What came before a damaged line is good.
    if (unpacked.length > 0) await send();
  }
}

function sizeOf({ key, value, headers }: Envelope): number {
  const fields = (key?.length ?? 0) + (value?.length ?? 0);
  return RECORD_OVERHEAD_BYTES + fields + sum(headers, (header) => header.value?.length ?? 0);
}
