"""Writes values of every type with Google's Protobuf and with Apache Avro, and what each should read as.

Usage: decoders.py PROTO_FOLDER OUT_FOLDER. <format>.hex gets a value on each line, and
<format>.expected their rows, for decoders-readback.py.
"""
import datetime as dt
import decimal
import io
import json
import os
import pickle
import random
import struct
import sys
import uuid

import avro.io
import avro.schema
import grpc_tools
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from grpc_tools import protoc

PROTOS, OUT = sys.argv[1:]
ROWS = 300
rng = random.Random(1)


def integer(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return rng.choice([low, high, 0, 1, rng.randint(low, high) >> rng.randrange(bits)])


def real(code):
    drawn = struct.unpack(code, rng.randbytes(struct.calcsize(code)))[0]
    return rng.choice([0.0, -0.0, 1.5, float("inf"), float("-inf"), float("nan"), drawn, drawn])


def text():
    return rng.choice(["", "a", "杭州 😀", 'a "quote"\\\n\0', "x" * 200, str(rng.random())])


def some(make):
    return [make() for _ in range(rng.choice([0, 1, 3]))]


def save(name, cases):
    with open(f"{OUT}/{name}.hex", "w") as file:
        file.write("\n".join(value.hex() for value, _ in cases))
    with open(f"{OUT}/{name}.expected", "wb") as file:
        pickle.dump([row for _, row in cases], file)


# Protobuf

include = os.path.join(os.path.dirname(grpc_tools.__file__), "_proto")
arguments = [f"-I{PROTOS}", f"-I{include}", f"--python_out={OUT}"]
assert protoc.main(["protoc", *arguments, "shop/common.proto", "shop/every.proto"]) == 0
sys.path.insert(0, OUT)
from shop.every_pb2 import Every

SCALARS = {
    Field.CPPTYPE_INT32: lambda: integer(32),
    Field.CPPTYPE_INT64: lambda: integer(64),
    Field.CPPTYPE_UINT32: lambda: integer(32, False),
    Field.CPPTYPE_UINT64: lambda: integer(64, False),
    Field.CPPTYPE_FLOAT: lambda: real("f"),
    Field.CPPTYPE_DOUBLE: lambda: real("d"),
    Field.CPPTYPE_BOOL: lambda: rng.random() < 0.5,
    Field.CPPTYPE_ENUM: lambda: rng.choice([0, 1, -2, 9]),
    Field.CPPTYPE_STRING: text,
}


def scalar(field):
    return rng.randbytes(rng.randrange(9)) if field.type == Field.TYPE_BYTES else SCALARS[field.cpp_type]()


def entry_of(field):
    entry = field.message_type
    return entry.fields if entry and entry.GetOptions().map_entry else None


def fill(message):
    message.SetInParent()
    name = message.DESCRIPTOR.name
    if name == "Timestamp":
        return message.FromNanoseconds(rng.randrange(-9 * 10**18, 9 * 10**18))
    if name == "Duration":
        return message.FromNanoseconds(rng.randrange(-(10**20), 10**20) >> rng.randrange(64))
    if name == "Struct":
        return message.update({text(): [None, 1.5, {"b": True}], "s": text()})
    for field in message.DESCRIPTOR.fields:
        if rng.random() < 0.4:
            continue
        held = getattr(message, field.name)
        if entry_of(field):
            key, value = entry_of(field)
            for one in some(lambda: scalar(key)):
                if value.message_type:
                    fill(held[one])
                else:
                    held[one] = scalar(value)
        elif field.is_repeated:
            some(lambda: fill(held.add()) if field.message_type else held.append(scalar(field)))
        elif field.message_type:
            fill(held)
        else:
            setattr(message, field.name, scalar(field))


def expected(field, value):
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else str(value)
    if not field.message_type:
        return value
    name = field.message_type.name
    if name == "Timestamp":
        return value.ToNanoseconds()
    if name == "Duration":
        return decimal.Decimal(value.ToNanoseconds()).scaleb(-9)
    if name == "Struct":
        return json_format.MessageToDict(value)
    return value.value if name.endswith("Value") else row_of(value)


def row_of(message):
    row = {}
    for field in message.DESCRIPTOR.fields:
        held = getattr(message, field.name)
        if entry_of(field):
            spell = lambda key: key if isinstance(key, str) else json.dumps(key)
            row[field.name] = {spell(key): expected(entry_of(field)[1], held[key]) for key in held}
        elif field.is_repeated:
            row[field.name] = [expected(field, one) for one in held]
        elif field.has_presence and not message.HasField(field.name):
            row[field.name] = None
        else:
            row[field.name] = expected(field, held)
    return row


def protobuf_case(index):
    # Two messages joined are one, by the rules for repeated occurrences.
    parts = [Every() for _ in range(2 if index % 10 == 9 else 1)]
    for part in parts:
        fill(part)
    value = b"".join(part.SerializeToString(deterministic=True) for part in parts)
    return value, row_of(Every.FromString(value))


save("protobuf", [protobuf_case(index) for index in range(ROWS)])

# Avro

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)


def logical(base, kind, **more):
    return {"type": base, "logicalType": kind, **more}


def alike(make):
    return lambda: (value := make(), value)


def instant(step):
    micros = rng.randrange(-(10**16), 10**17) // step * step
    return EPOCH + dt.timedelta(microseconds=micros), micros * 1000


def clock(step, spec):
    value = (EPOCH + dt.timedelta(microseconds=rng.randrange(86_400 * 10**6) // step * step)).time()
    return value, value.isoformat(spec)


def money(digits):
    return decimal.Decimal(f"{rng.randrange(1 - 10**digits, 10**digits) >> rng.randrange(60)}E-4")


def chain():
    return {"n": integer(32), "next": chain() if rng.random() < 0.5 else None}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


AVRO = {
    "nothing": ("null", alike(lambda: None)),
    "flag": ("boolean", alike(lambda: rng.random() < 0.5)),
    "i32": ("int", alike(lambda: integer(32))),
    "i64": ("long", alike(lambda: integer(64))),
    "single": ("float", alike(lambda: real("f"))),
    "wide": ("double", alike(lambda: real("d"))),
    "text": ("string", alike(text)),
    "raw": ("bytes", alike(lambda: rng.randbytes(rng.randrange(9)))),
    "pair": ({"type": "fixed", "name": "Pair", "size": 2}, alike(lambda: rng.randbytes(2))),
    "side": ({"type": "enum", "name": "Side", "symbols": ["A", "B"]}, alike(lambda: rng.choice("AB"))),
    "maybe": (["null", "long"], alike(lambda: rng.choice([None, integer(64)]))),
    "either": (["long", "string"], alike(lambda: rng.choice([integer(64), text()]))),
    "list": ({"type": "array", "items": "string"}, alike(lambda: some(text))),
    "map": ({"type": "map", "values": "long"}, alike(lambda: dict(some(lambda: (text(), integer(64)))))),
    "node": (record("Node", n="int", next=["null", "Node"]), alike(chain)),
    "price": (logical("bytes", "decimal", precision=38, scale=4), alike(lambda: money(38))),
    "cost": (logical("fixed", "decimal", name="Cost", size=8, precision=18, scale=4), alike(lambda: money(18))),
    "id": (logical("string", "uuid"), alike(lambda: str(uuid.UUID(bytes=rng.randbytes(16), version=4)))),
    "day": (logical("int", "date"), alike(lambda: dt.date.fromordinal(rng.randint(1, 3_652_059)))),
    "clock_ms": (logical("int", "time-millis"), lambda: clock(1000, "milliseconds")),
    "clock_us": (logical("long", "time-micros"), lambda: clock(1, "microseconds")),
    "at_ms": (logical("long", "timestamp-millis"), lambda: instant(1000)),
    "at_us": (logical("long", "timestamp-micros"), lambda: instant(1)),
}
schema = json.dumps(record("Every", **{name: kind for name, (kind, _) in AVRO.items()}))
with open(f"{OUT}/every.avsc", "w") as file:
    file.write(schema)
writer = avro.io.DatumWriter(avro.schema.parse(schema))


def avro_case():
    drawn = {name: make() for name, (_, make) in AVRO.items()}
    out = io.BytesIO()
    writer.write({name: pair[0] for name, pair in drawn.items()}, avro.io.BinaryEncoder(out))
    return out.getvalue(), {name: pair[1] for name, pair in drawn.items()}


save("avro", [avro_case() for _ in range(ROWS)])
