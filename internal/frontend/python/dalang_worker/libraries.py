"""What stands for an object of an installed library, when a worker looks for changes that functions have made.

Its whole pickle would not do. Reading fills its caches: a tree counts its queries, and a frame sorts its index. So only
those parts count that reading leaves alone, or else the whole object if the job's code names a method that changes it.
"""

from __future__ import annotations

import functools
import pickle
import re
import sys
from pathlib import Path
from typing import Any

from .plain import ATOMS, CONTAINERS

# In a worker, the names in the code of the job's functions.
names_in_code: set[str] = set()

# The verbs with which the names of changing methods begin, as in fit, add_edge and set_params.
_CHANGING = re.compile(
    r"(add|append|backward|clear|discard|extend|fit|insert|learn|partial_fit|pop|push|put|remove|set|step|train|update)"
    r"(_|$)"
)


def is_installed(module: object) -> bool:
    """Tell whether a name is that of a module in a package that was installed."""
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") if isinstance(module, str) else None
    return isinstance(file, str) and _is_in_packages(file)


@functools.cache
def _is_in_packages(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _package_of(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def is_all_data(value: Any) -> bool:
    """Tell whether an object has no caches, so that it can be compared like any other value."""
    return _package_of(value) in ("numpy", "dalang", "dalang_worker", "pywy") or isinstance(value, tuple(CONTAINERS))


def data_of(value: Any) -> tuple[Any, ...] | None:
    """Return all that a write could change in an object of a well-known kind, or None for any other."""
    kind, package = type(value), _package_of(value)
    if package == "pandas" and kind.__name__ in ("DataFrame", "Series"):
        columns = value.items() if kind.__name__ == "DataFrame" else [("", value)]
        return tuple((str(name), sys.modules["numpy"].asarray(column.values)) for name, column in columns)
    if package == "scipy" and hasattr(kind, "tocoo"):
        matrix = value.tocoo(copy=True)
        matrix.sum_duplicates()  # reading may sort the entries
        return matrix.row, matrix.col, matrix.data
    if package == "sklearn" and kind.__name__ == "Tree":
        return value.feature.copy(), value.threshold.copy(), value.value
    if package == "sklearn" and hasattr(kind, "get_arrays"):  # a tree of neighbours
        return (value.get_arrays()[0],)
    if package == "scipy" and kind.__name__ == "BSpline":
        return tuple(value.tck)
    if _is_estimator(value):
        return tuple(sorted(_learned_by(value).items()))
    return None


def contents_of(value: Any) -> tuple[Any, ...] | None:
    """Like data_of, with all that the program could have changed, and in the same form in every process."""
    data = data_of(value)
    if _package_of(value) == "pandas" and data is not None:
        return (*data, value.index.to_numpy(), value.attrs)
    return data


def _is_estimator(value: Any) -> bool:
    return _package_of(value) == "sklearn" and hasattr(type(value), "get_params")


def _learned_by(estimator: Any) -> dict[str, Any]:
    """Return the parameters of a model of scikit-learn, and what training has set."""
    learned = {
        name: value
        for name, value in vars(estimator).items()
        if not name.startswith("_") or _package_of(value) == "numpy" or _is_estimator(value)
    }
    if learned.get("vocabulary") is not None:
        # A vectorizer that was given its words needs no training, and indexes them on first use.
        learned.pop("vocabulary_", None)
        learned.pop("fixed_vocabulary_", None)
    return learned


def is_changing(method: str) -> bool:
    return _CHANGING.match(method) is not None


def may_be_changed(value: Any) -> bool:
    """Tell whether the job's code names a method by which an object could be changed."""
    return not names_in_code.isdisjoint(_changing_methods(type(value)))  # type: ignore[arg-type]


@functools.lru_cache(1024)
def _changing_methods(kind: type) -> frozenset[str]:
    return frozenset(filter(is_changing, dir(kind)))


def reduce_without_caches(value: Any) -> Any:
    """Return what an object gives a pickler, less its cached properties and the attributes that are called caches."""
    reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(reduced, str) or len(reduced) < 3:
        return reduced
    make, arguments, state, *items = reduced
    if state is None or type(state) is dict:
        state = {name: part for name, part in (state or {}).items() if not _is_cache(type(value), str(name))}
    return make, arguments, state, *items


def _is_cache(kind: type, name: str) -> bool:
    return "cache" in name or "memo" in name or _is_property(kind, name)


def named_data_of(value: Any) -> dict[str, Any]:
    """Return the attributes that the job's code names, and so may write to. A cache does not count."""
    attributes = getattr(value, "__dict__", {})
    named = {name: attributes[name] for name in sorted(names_in_code & attributes.keys())}
    return {name: part for name, part in named.items() if _is_data(part) and not _is_cache(type(value), name)}


def _is_data(value: Any) -> bool:
    return type(value) in ATOMS or is_all_data(value) or _is_estimator(value)


def _is_property(kind: type, name: str) -> bool:
    """A cached property, of whichever library, keeps its value in the instance under its own name."""
    return any(hasattr(vars(base).get(name), "__get__") for base in kind.__mro__)
