"""Answers requests, a line of JSON each, until standard input closes."""
import base64
import datetime
import decimal
import json
import math
import os
import re
import sys
import uuid

# Whatever a library or a JVM prints goes to the log.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def plain(value):
    """One form for each value, whichever engine read it. Only a float is not text."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, float):
        return {"$float": repr(value) if math.isfinite(value) else json.dumps(value)}
    if isinstance(value, (int, uuid.UUID)):
        return str(value)
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.datetime, datetime.time)):
        return value.isoformat(timespec="microseconds").replace("+00:00", "Z")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, dict):
        return {plain(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    raise TypeError(f"no form for {value!r}")


def values_of(where):
    return [base64.b64decode(one) if where["isBinary"] else one for one in where.get("values", [])]


def serve(calls):
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = {"result": plain(calls[request.pop("call")](**request))}
        except Exception as error:
            causes = re.findall(r"(?m)^Caused by.*", str(error))
            answer = {"error": " ".join([type(error).__name__, str(error)[:600], *causes])}
        print(json.dumps(answer), file=answers, flush=True)
