import type { Transform } from 'penstock';

const spread: Transform<object> = (record) => ({
  ...record,
  value: { ...record.value, source: 'kafka' },
});

export default spread;
