import t from 'tap';
import { decodePosition, encodePosition } from '../../../src/sink/targets/kafka/position-format.js';

t.test("a newer Penstock's position keeps its fields, or names what it requires", async (t) => {
  const kept = { version: 1, position: { to: 3, epoch: 2 }, table: 't' };
  const stored = { ...kept, batch: 7, own: ['batch'] };
  t.strictSame(encodePosition(decodePosition(stored, 'id')!, stored), kept);
  t.throws(() => decodePosition({ ...kept, requires: ['teleports'] }, 'id'), {
    code: 'log.unknown-feature',
    message: /position of id requires "teleports"/,
  });
});
