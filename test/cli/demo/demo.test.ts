import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import t from 'tap';
import { BIN } from '../../support/daemon.js';

t.test(
  "the demo shows the tutorial's five records in one committed file, and a table's rows",
  async (t) => {
    const { stdout } = await promisify(execFile)('env', ['-i', process.execPath, BIN, 'demo']);
    const [ofFiles, ofTable] = stdout.trimEnd().split('\n\nSent ');
    const [, ...files] = ofFiles!.split('\nCommitted ');
    t.equal(files.length, 1);

    const [name, ...lines] = files[0]!.split('\n');
    t.match(name, /^oss:\/\/penstock\/oss_kafka_test\/\d{4}-\d\d-\d\d--\d\d\/part-0-/);
    t.strictSame(
      lines,
      [1, 2, 3, 4, 5].map((productionId) => `1,Ken,0,${productionId},1662022777000`),
    );
    const rows = ofTable!.split('$ penstock cat table.yaml\n')[1]!.split('\n');
    t.hasStrict(
      rows.map((row) => JSON.parse(row)),
      [
        { id: 1, total: 10, _offset: 0 },
        { id: 2, total: 10.5, _offset: 1 },
        { id: 3, total: 7, coupon: 'WINTER', _offset: 2 },
      ],
    );
  },
);
