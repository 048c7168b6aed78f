import type { Transform } from 'penstock';

interface Event {
  user_id: number;
  ref: string | null;
  device: { build: number };
  weight?: number;
  host?: string;
}

const compute: Transform<Event> = (record) => {
  const { value } = record;
  value.weight = value.device.build * 1.25 + (value.user_id % 100);
  value.host = (value.ref ?? 'none').toUpperCase();
  return record;
};

export default compute;
