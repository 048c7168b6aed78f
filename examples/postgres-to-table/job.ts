import { env, fractionToDecimal, job } from 'penstock';

interface Employee {
  id: number | bigint;
  name: string;
  full_time: boolean;
  pay: string | null;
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
    // Conduit gives the numeric(12,2) 1234.50 as "2469/2".
    const row = after && { ...after, pay: fractionToDecimal(after.pay, 2) };
    return { ...record, payload: { before, after: row } };
  })
  .sink({
    url: env('SINK_URL'),
    region: process.env.OSS_REGION,
    endpoint: process.env.OSS_ENDPOINT,
    format: 'iceberg',
    schema: { pay: 'decimal(12,2)' },
    undeclared: 'infer',
  });
