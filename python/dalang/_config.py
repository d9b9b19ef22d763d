"""Configuration files."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from ._engine import binary


def load_config(path: str | os.PathLike[str]) -> dict[str, str]:
    """Return the keys of a Java-style properties file, for the config of a Session."""
    # The engine parses it, so that a file means the same to Go, Python and the command.
    done = subprocess.run([binary(), "properties"], input=Path(path).read_bytes(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("dalang: /dev/stdin: ")
        raise ValueError(f"{os.fspath(path)}: {cause}")
    keys: dict[str, str] = json.loads(done.stdout)
    return keys
