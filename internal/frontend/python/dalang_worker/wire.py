"""Frames, as the engine exchanges them with workers and clients. docs/server.md gives the layout."""

from __future__ import annotations

import pickle
import struct
from array import array
from collections.abc import Iterable
from typing import IO, Any

LINES, GROUPS, ARROW, PARTS = b"L", b"G", b"A", b"B"
PULL, END, FAILED, OUTPUT, CONFIRM, BATCH = b"P", b"Z", b"X", b"O", b"C", b"N"
SAMPLE, INPUT, WORK = b"S", b"I", b"W"

# The last protocol whose pickles can be joined, as the engine does to make lists and tuples.
PROTOCOL = 3
LARGEST_ELEMENT = 256 << 20

_HEADER = struct.Struct("<cQ")


def read(stream: IO[bytes]) -> tuple[bytes, bytes]:
    """Return the kind and the payload of the next frame."""
    header = stream.read(_HEADER.size)
    if len(header) == _HEADER.size:
        kind, size = _HEADER.unpack(header)
        # An HTTP response that is asked for nothing still waits for its next chunk.
        if len(payload := stream.read(size) if size else b"") == size:
            return kind, payload
    raise EOFError


def write(stream: IO[bytes], kind: bytes, payload: bytes = b"") -> None:
    stream.write(_HEADER.pack(kind, len(payload)))
    stream.write(payload)
    stream.flush()


def join_parts(parts: list[bytes]) -> bytes:
    sizes = array("I", [len(parts), *map(len, parts)])
    if parts and (largest := max(sizes[1:])) > LARGEST_ELEMENT:
        raise ValueError(f"an element takes {largest >> 20} MiB, and the limit is {LARGEST_ELEMENT >> 20} MiB")
    return b"".join([sizes.tobytes(), *parts])


def dump(element: object) -> bytes:
    try:
        return pickle.dumps(element, PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        return dump_with_code(element)


def dump_with_code(element: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(element, PROTOCOL))
    except TypeError as error:
        raise TypeError(f"the element {element!r:.80} cannot leave its process: {error}") from None


def elements(kind: bytes, payload: bytes) -> Iterable[Any]:
    if kind == LINES:
        return payload.decode("utf-8", "surrogateescape").split("\n")
    if kind == ARROW:
        from . import tables

        return tables.rows(tables.decode(payload))
    loaded: list[Any] = pickle.loads(payload)
    return zip(loaded[::2], loaded[1::2]) if kind == GROUPS else loaded
