import type { Transform } from 'penstock';

const enrich: Transform<{ status: string; source?: string }> = (record) => {
  if (record.value.status === 'test') return null;
  record.value.source = 'kafka';
  return record;
};

export default enrich;
