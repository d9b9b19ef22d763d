"""Named jobs, which read only what is new."""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any


@dataclass(frozen=True)
class Position:
    """How far a named job has come."""

    __module__ = "dalang"

    job: str
    batch: int
    """Counts its commits."""
    time: datetime | None
    """That of its last commit."""
    places: dict[str, Any]
    """Where it is in each source, in the source's own terms."""
    lag: dict[str, int]
    """The messages, files or versions that the last batch has left waiting in each source."""
    watermark: datetime | None
    """The time before which it expects no more rows."""
    late: int
    rejected: int
    state_rows: int
    state_bytes: int


def position_of(fields: dict[str, Any]) -> Position:
    sources = fields["Sources"] or []
    return Position(
        job=fields["Job"],
        batch=fields["Batch"],
        time=_time(fields["Time"]) if fields["Batch"] else None,
        places={source["Source"]: source["At"] for source in sources},
        lag={source["Source"]: source["Lag"] for source in sources},
        watermark=_time(fields["Watermark"]) if "Watermark" in fields else None,
        late=fields["Late"],
        rejected=fields["Rejected"],
        state_rows=fields["StateRows"],
        state_bytes=fields["StateBytes"],
    )


def _time(text: str) -> datetime:
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z" if "." in text else "%Y-%m-%dT%H:%M:%S%z")


def naming(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options of a named job out of a write's, and return their fields."""
    given = [option for option in ("incremental", "follow") if option in options]
    if len(given) > 1:
        raise ValueError("give incremental to run once, or follow to go on, but not both")
    fields: dict[str, Any] = {}
    for option in given:
        name = options.pop(option)
        if not isinstance(name, str):  # None must not come to mean all the rows
            raise TypeError(f"{option} is {name!r:.80}, but must be the name of the job")
        fields.update(job=name, follows=option == "follow")
    every = options.pop("every", None)
    fields["every"] = every.total_seconds() if isinstance(every, timedelta) else every
    fields["batchRows"] = options.pop("batch_rows", None)
    return fields


def tell(frame: bytes, on_batch: Callable[[Position], object] | None) -> None:
    """Pass on what the engine says of a batch."""
    news = json.loads(frame)
    for warning in news.get("warnings", []):
        warnings.warn(f"dalang: {warning}", stacklevel=1)
    if "outage" in news:
        logging.getLogger("dalang").warning("the job will try again: %s", news["outage"])
    elif on_batch:
        on_batch(position_of(news["position"]))
