"""Random generators, of which each partition gets its own stream.

Every worker has a copy of a function's generator, and the copies would all give the same numbers. So the client draws a
seed from the generator when it pickles it, and before each task the worker seeds its copy from that and from the task's
place in the job. A task that is run again has the same place, and so draws the same numbers.
"""

from __future__ import annotations

import gc
import hashlib
import importlib
import pickle
import random
import sys
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

# The generators that functions hold, each with its seed.
_held: list[tuple[Any, bytes]] = []
# Those that the client's modules hold, and those that broadcasts do, by their ids.
_of_modules: dict[int, tuple[Any, bytes]] = {}
_of_broadcasts: dict[int, tuple[Any, bytes]] = {}
_seen_modules: set[str] = set()
_client_modules: set[str] = set()
# These are sent like the client's own modules.
_NOT_OF_CLIENT = ("dalang", "dalang_worker", "pywy", "cloudpickle")
_place = ""
# The operator and the place of the task that is running, if it has seeds.
_task = ""


def _kinds() -> tuple[type, ...]:
    numpy = vars(sys.modules["numpy.random"]) if "numpy.random" in sys.modules else {}
    return random.Random, *(numpy[name] for name in ("Generator", "RandomState", "BitGenerator") if name in numpy)


def is_generator(value: object) -> bool:
    """Tell whether a value is a generator that can be seeded. It looks only at the type, which wakes no lazy object."""
    return issubclass(type(value), _kinds()) and not issubclass(type(value), random.SystemRandom)


def global_generators() -> list[tuple[Any, str]]:
    """Return the module and the name of each generator behind functions such as random.random and numpy.random.rand."""
    places = ("random", "_inst"), ("numpy.random.mtrand", "_rand")
    return [(sys.modules[module], name) for module, name in places if hasattr(sys.modules.get(module), name)]


def draw_seed(generator: Any) -> bytes:
    """Advance the generator, so that the next function to hold it gets other numbers."""
    if isinstance(generator, random.Random):
        return repr([generator.random() for _ in range(3)]).encode()
    return bytes(generator.bytes(16) if hasattr(generator, "bytes") else generator.random_raw(4).tobytes())


def global_seeds() -> list[str]:
    """Return a seed for each global generator. The script's own draws are left as they would be."""
    generators = [getattr(module, name) for module, name in global_generators()]
    states = [g.getstate() if isinstance(g, random.Random) else g.get_state(legacy=False) for g in generators]
    return [hashlib.sha256(pickle.dumps(state)).hexdigest()[:32] for state in states]


def load(pickled: bytes, seed: bytes) -> Any:
    """Unpickle a generator that a function holds."""
    generator = pickle.loads(pickled)
    _held.append((generator, seed))
    _seed(generator, seed, _place)
    return generator


def states() -> bytes:
    """Return what changes whenever a known generator is drawn from."""
    known = [generator for generator, _ in (*_held, *_of_modules.values(), *_of_broadcasts.values())]
    return pickle.dumps([*known, *(getattr(module, name) for module, name in global_generators())])


def forget() -> None:
    _held.clear()
    _of_broadcasts.clear()


def start(place: str, job_seeds: str) -> None:
    """Seed all generators for a task. job_seeds has the operator's place in the script, and then the global seeds."""
    global _place, _task  # a class of the script, with its generators, may be loaded in the middle of a task
    _place = place
    for generator, seed in _held:
        _seed(generator, seed, place)
    if not job_seeds:
        return
    operator, *seeds = job_seeds.split()
    if "numpy" in sys.modules:
        importlib.import_module("numpy.random")  # which NumPy would load only at the first draw
    _task = f"{operator} {place}"
    _find_in_modules()
    for generator, seed in (*_of_modules.values(), *_of_broadcasts.values()):
        _seed(generator, seed, _task)
    for number, (module, name) in enumerate(global_generators()):
        _seed(getattr(module, name), seeds[min(number, len(seeds) - 1)].encode(), f"{name} {_task}")


def start_broadcast(label: str, job_seeds: str) -> None:
    """Seed all generators for building a broadcast, which must come out the same in every worker and operator."""
    start(label, " ".join(["broadcast", *job_seeds.split()[1:]]) if job_seeds else "")


def stop() -> None:
    global _task
    _task = ""


def find_in_broadcast(value: object) -> None:
    """Each worker builds a broadcast for itself, and so each would make the same generator from a constant seed."""
    _adopt([value], _of_broadcasts)


def find_in_variable(value: object) -> None:
    """Each worker that is given the client's value for a module's variable gets the same generators within it."""
    _adopt([value], _of_modules)


def after_import() -> None:
    """Seed the generators of a module that a function imports in the middle of a task."""
    if _task:
        for generator, seed in _find_in_modules():
            _seed(generator, seed, _task)


def _find_in_modules() -> list[tuple[Any, bytes]]:
    """Workers import the client's modules anew, and so each would make the same generator from a constant seed."""
    sent = sys.modules["dalang_worker.boot"].SentSource
    variables: list[object] = []
    for name in sorted(sys.modules.keys() - _seen_modules):
        module = sys.modules[name]
        is_sent = type(module) is ModuleType and isinstance(vars(module).get("__loader__"), sent)
        if is_sent and name.partition(".")[0] not in _NOT_OF_CLIENT:
            _client_modules.add(name)
            variables += [value for key, value in vars(module).items() if key != "__builtins__"]
        _seen_modules.add(name)
    return _adopt(variables, _of_modules)


def _adopt(roots: list[object], into: dict[int, tuple[Any, bytes]]) -> list[tuple[Any, bytes]]:
    """Note the generators within some objects that are not known yet, each with a seed, and return them."""
    if not roots:
        return []
    known = {*_of_modules, *_of_broadcasts, *(id(generator) for generator, _ in _held)}
    known |= {id(getattr(module, name)) for module, name in global_generators()}
    found = {id(g): (g, draw_seed(g)) for g in _generators_within(roots) if id(g) not in known}
    into.update(found)
    return list(found.values())


def _generators_within(level: list[Any]) -> Iterator[Any]:
    """Search breadth first along the references that the garbage collector knows, which runs no code of the objects.

    Modules, frames, the globals of functions and the classes of libraries are left out, since they lead everywhere.
    """
    kinds = _kinds()
    seen: set[int] = set()
    while level:
        containers, parts = [], []
        for value in filter(gc.is_tracked, level):
            if id(value) in seen:
                continue
            seen.add(id(value))
            kind = type(value)
            if issubclass(kind, kinds):
                yield from filter(is_generator, [value])
            elif kind is FunctionType:
                parts += [value.__defaults__, value.__kwdefaults__, value.__closure__, *vars(value).values()]
            elif issubclass(kind, type):
                if str(vars(value).get("__module__")) in _client_modules:
                    parts += vars(value).values()
            elif not issubclass(kind, (ModuleType, FrameType)):
                containers.append(value)
        level = parts + gc.get_referents(*containers)


def _seed(generator: Any, seed: bytes, place: str) -> None:
    entropy = int.from_bytes(hashlib.sha256(seed + place.encode()).digest(), "little")
    if isinstance(generator, random.Random):
        generator.seed(entropy)
        return
    # Initializing it again also renews the sequence from which spawn takes its seeds.
    bits = getattr(generator, "_bit_generator", generator)
    type(bits).__init__(bits, entropy)
    if hasattr(generator, "set_state"):
        generator.set_state(bits.state)  # a RandomState may have kept half of a pair of normal numbers
