"""Has fastavro write the records of the tests, or read some, in Confluent's wire format and in hex.

peer.py write SCHEMA ID NAME    prints the record of that name
peer.py read SCHEMA MESSAGE     prints the record in a message
"""

import datetime
import decimal
import io
import json
import sys
import uuid

import fastavro

NOON = datetime.datetime(2026, 3, 1, 12, 0, 0, 5000, tzinfo=datetime.timezone.utc)
RECORDS = {
    "first": {"id": 1, "name": "é", "gone": "g", "amount": 0.5, "level": "low", "place": {"city": "A"}, "raw": "r"},
    "second": {
        "id": 2**40,
        "title": "t",
        "amount": 2.25,
        "level": "top",
        "place": {"city": "B", "zips": [7]},
        "raw": b"\xff",
        "tags": {"a": 1},
        "price": decimal.Decimal("-1.25"),
        "either": "e",
    },
    "times": {"at": NOON, "key": uuid.UUID(int=1)},
    "referring": {"home": {"city": "A"}, "work": {"city": "B"}},
}


def main() -> None:
    schema = fastavro.parse_schema(json.loads(sys.argv[2]))
    if sys.argv[1] == "read":
        record = fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(sys.argv[3])[5:]), schema, None)
        print(json.dumps(record, default=str))
        return
    message = io.BytesIO()
    message.write(b"\0" + int(sys.argv[3]).to_bytes(4, "big"))
    fastavro.schemaless_writer(message, schema, RECORDS[sys.argv[4]])
    print(message.getvalue().hex())


if __name__ == "__main__":
    main()
