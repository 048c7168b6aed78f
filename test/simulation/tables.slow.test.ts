import t from 'tap';
import { requirePass } from './require-pass.js';

/** A run that never met these would pass without showing much. */
const SITUATIONS = [
  'freeze',
  'lost reply',
  'late request',
  'slow commit',
  'log.fenced while writing',
  'conflict',
  'conflict after a commit',
  'version taken',
  'version pruned',
  'snapshot: replace',
  "stream's file deleted",
  'manifest or list deleted',
  'column widened',
  'engine compacted',
  'engine expired',
];

t.test('400 seeds keep every record exactly once in tables', async (t) => {
  requirePass(t, 400, SITUATIONS, '--tables');
});
