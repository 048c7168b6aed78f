import { env, fractionToDecimal, job } from 'penstock';

interface Employee {
  id: number | bigint;
  name: string;
  full_time: boolean;
  pay: string | null;
  bio: string | null;
}

// The table default.employees holds the database's current rows, by its primary key.
export default job<Employee>('employees-to-table', {
  brokers: env('BROKERS'),
  conduit: env('CONDUIT_URL', 'http://localhost:8080'),
  conduitBrokers: process.env.CONDUIT_BROKERS,
})
  .source('postgres', { url: env('DATABASE_URL'), tables: 'employees' })
  .map((record) => {
    const { before, after } = record.payload;
    const mended = (row: Employee | null) =>
      row && {
        ...row,
        // Conduit gives the numeric(12,2) 1234.50 as "2469/2".
        pay: fractionToDecimal(row.pay, 2),
        // It gives null for a large value that did not change. This mends that for a NOT NULL
        // column, if the table has REPLICA IDENTITY FULL.
        bio: row.bio ?? before?.bio ?? null,
      };
    return { ...record, payload: { before: mended(before), after: mended(after) } };
  })
  .sink({
    url: env('SINK_URL'),
    region: process.env.OSS_REGION,
    endpoint: process.env.OSS_ENDPOINT,
    format: 'iceberg',
    schema: { pay: 'decimal(12,2)' },
    undeclared: 'infer',
  });
