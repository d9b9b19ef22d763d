"""What a worker needs of this process: its Python, its own modules and its script's classes."""

from __future__ import annotations

import base64
import importlib.util
import inspect
import os
import re
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from dalang_worker import fingerprints, libraries, results, source, wire
from dalang_worker.source import dumps

# A node need not have these installed.
_ALWAYS = ("dalang", "pywy", "cloudpickle")

# By name, with the spec that it was read for. Only a reload makes an edited file count.
_seen: dict[str, tuple[object, dict[str, Any] | None]] = {}


@cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in (*_ALWAYS, "dalang_worker")


def is_installed(module: object) -> bool:
    """Tell whether a name is that of a module in a package that was installed, other than these."""
    return libraries.is_installed(module) and not is_ours(str(module))


def _describe(name: str, spec: Any) -> dict[str, Any] | None:
    path = None if spec.submodule_search_locations is None else list(spec.submodule_search_locations)
    place = spec.origin or next(iter(path or []), "")
    if not os.path.exists(place) or spec.origin and not place.endswith(".py") or spec.name != name:
        return None
    if name.partition(".")[0] not in _ALWAYS and os.path.realpath(place).startswith(_installed()):
        return None
    text = importlib.util.decode_source(Path(place).read_bytes()) if spec.origin else ""
    return {"source": text, "file": spec.origin, "path": path}


def modules() -> dict[str, dict[str, Any]]:
    found = {}
    for name, module in sys.modules.copy().items():
        # Asked in the usual way, a lazy module would load.
        with suppress(AttributeError, OSError, SyntaxError, UnicodeError):
            spec = object.__getattribute__(module, "__spec__")
            if name not in _seen or _seen[name][0] is not spec:
                _seen[name] = spec, _describe(name, spec)
            if (described := _seen[name][1]) and not name.startswith("dalang_worker"):
                found[name] = described
    return found


def _classes() -> dict[str, str]:
    found = {}
    for name, value in list(vars(sys.modules["__main__"]).items()):
        if isinstance(value, type) and (value.__module__, value.__qualname__) == ("__main__", name):
            with suppress(Exception):  # it matters only if an element has this class, and the worker says so then
                found[name] = base64.b64encode(dumps(value)).decode()
    return found


def element(value: object) -> bytes:
    """Pickle an element. A worker can find the script's classes by name, but not its functions."""
    pickled, script = wire.dump(value), vars(sys.modules["__main__"])
    names = re.findall(rb"c__main__\n(\w+)\n", pickled) if b"__main__" in pickled else ()
    return wire.dump_with_code(value) if any(inspect.isfunction(script.get(n.decode())) for n in names) else pickled


def classes_in(pickles: bytes) -> list[Any]:
    """Return what the pickles of elements name in modules, and what the script's classes among them refer to."""
    found: list[Any] = []
    if not re.search(rb"\n[\w.]+\n", pickles):
        return found
    names = "|".join(re.escape(name) for name in ("__main__", *modules()) if not is_ours(name))
    for module, name in set(re.findall(f"c({names})\n(.+)\n".encode(), pickles)):
        named = fingerprints.find(module.decode(), name.decode(errors="replace"))
        if isinstance(named, type):
            results.note_copies(named, source.find_set_up_names)
            with suppress(Exception):  # as in _classes
                dumps(named, found)
    return found


def environment() -> dict[str, Any]:
    return {
        "version": ".".join(map(str, sys.version_info[:2])),
        "executable": sys.executable,
        "path": [os.path.abspath(entry) for entry in sys.path],
        "folder": os.getcwd(),
        "modules": modules(),
        "classes": _classes(),
    }
