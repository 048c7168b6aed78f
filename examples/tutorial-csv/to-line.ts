import type { Transform } from 'penstock';

/** An empty field is null, unless its column is a string. */
interface Event {
  id: number | null;
  name: string;
  action: number | null;
  productionId: number | null;
  eventTime: number;
}

const toLine: Transform<Event, string> = ({ value }) => {
  const fields = [value.id, value.name, value.action, value.productionId, value.eventTime];
  return { value: `Sink to OSS: ${fields.join(',')}` };
};

export default toLine;
