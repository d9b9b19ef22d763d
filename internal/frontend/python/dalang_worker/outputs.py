"""A stage's elements as the frames that the engine asked for."""

from __future__ import annotations

import base64
import json
import struct
import time
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from . import comparing, wire
from .row import Row

_FRAME_BYTES = 1 << 20
# A slow function's results do not wait for a frame to fill.
_FRAME_SECONDS = 0.05


def _text(element: object) -> bytes:
    if not isinstance(element, str):
        raise TypeError(f"a text file holds strings, not {element!r:.80}; use write_text, which formats the elements")
    return element.encode("utf-8", "surrogateescape")


def _json(element: object) -> bytes:
    return json.dumps(dict(element) if isinstance(element, Row) else element, allow_nan=False, default=str).encode()


def _packing(wanted: str, pack: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    def checked(element: object) -> bytes:
        try:
            return pack(element)
        except (TypeError, ValueError, OverflowError, struct.error) as error:
            raise TypeError(f"{element!r:.80} is not {wanted}: {error}") from None

    return checked


def _labeled(element: tuple[Any, float]) -> bytes:
    features, label = element
    return array("d", [label, *features]).tobytes()


_ENCODERS: dict[str, Callable[[Any], bytes]] = {
    "values": wire.dump,
    "keyed": wire.dump,
    "text": _text,
    "json": _json,
    "vectors": _packing("a sequence of numbers", lambda element: array("d", [*element]).tobytes()),
    "labeled": _packing("a pair of a sequence of numbers and a number", _labeled),
    "edges": _packing("a pair of 64-bit integers", lambda element: struct.pack("<2q", *element)),
    "vertices": _packing("a 64-bit integer", lambda element: struct.pack("<q", element)),
}


def frames(elements: Iterator[Any], output: str, schema: str) -> Iterator[tuple[bytes, bytes]]:
    if output == "rows":
        from . import tables

        for table in tables.conform(elements, tables.decode(base64.b64decode(schema)).schema):
            yield wire.ARROW, tables.encode(table)
        return
    encode, keyed = _ENCODERS[output], output == "keyed"
    parts: list[bytes] = []
    size, most, began = 0, 1, time.monotonic()
    # Each element is encoded at once, since its function may go on to change it.
    for element in elements:
        if keyed:
            key, element = element
            parts.append(key)
        parts.append(part := encode(element))
        size += len(part)
        if len(parts) >= most or size >= _FRAME_BYTES or time.monotonic() - began > _FRAME_SECONDS:
            most = min(comparing.MOST_CALLS * most, 8192)  # the second frame completes a sample
            yield wire.PARTS, wire.join_parts(parts)
            parts, size, began = [], 0, time.monotonic()
    if parts:
        yield wire.PARTS, wire.join_parts(parts)
