// Whichever way pyarrow, and so PyIceberg, writes rows, Penstock reads the same back.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { Random } from '../chaos/random.js';
import { temporaryDirectory } from '../support/daemon.js';
import { pythonWith, READER_PACKAGES } from '../support/python.js';
import { EVERY_TYPE, randomRows } from '../support/random-rows.js';
import { buildFile, linesOf } from '../support/table-files.js';

// The first run installs pyarrow.
t.setTimeout(180_000);

const SCRIPT = fileURLToPath(new URL('parquet-writers.py', import.meta.url));

const rows = randomRows(new Random(1), EVERY_TYPE, 900);
const [source, folder] = [join(temporaryDirectory(t), 'own'), temporaryDirectory(t)];
writeFileSync(source, buildFile(EVERY_TYPE, rows).bytes);
await promisify(execFile)(await pythonWith(READER_PACKAGES), [SCRIPT, source, folder]);

const names = readdirSync(folder);
t.equal(names.length, 10);
for (const name of names) {
  t.strictSame(linesOf(readFileSync(join(folder, name)), EVERY_TYPE), rows, name);
}
