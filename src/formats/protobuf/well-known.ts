// Files that need not be on disk, and that a registry leaves out of a schema's references.
import type { ProtoMessage } from './types.js';

/** protobufjs has these. */
export const GOOGLE_FILES = 'any duration empty field_mask struct timestamp wrappers'
  .split(' ')
  .map((name) => `google/protobuf/${name}.proto`);

/** A schema's own definition takes the place of one of these. */
export const COMMON_TYPES = [
  `syntax = "proto3";
  package google.type;
  message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
  message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }
  message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }
  message LatLng { double latitude = 1; double longitude = 2; }
  message Decimal { string value = 1; }`,
  `syntax = "proto3";
  package confluent.type;
  message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
];

const WRAPPER = /^(Struct|(List|Double|Float|U?Int(32|64)|Bool|String|Bytes)Value)$/;
const FORMS = new Map<string, ProtoMessage['form']>([
  ['Timestamp', 'timestamp'],
  ['Duration', 'duration'],
  ['Value', 'choice'],
]);

export function formOf(fullName: string): ProtoMessage['form'] {
  const name = /^\.google\.protobuf\.(\w+)$/.exec(fullName)?.[1] ?? '';
  return FORMS.get(name) ?? (WRAPPER.test(name) ? 'wrapper' : 'object');
}
