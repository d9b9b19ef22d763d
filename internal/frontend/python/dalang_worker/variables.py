"""The variables that functions can reach: globals, attributes of modules and classes, defaults and captured variables.

The search is like the marking of a garbage collector, but it goes by the names in the code. A function reaches the
globals that it names. Of a module or a class, only those attributes count whose names appear in some code that has
been reached, so that one use of a module does not bring in all that the module holds. A variable's value may hold more
functions, classes and modules, and their code more names, so the search goes on until it finds nothing new.
"""

from __future__ import annotations

import enum
import functools
import gc
import opcode
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import reflection
from .fingerprints import (
    CACHED,
    Fingerprint,
    find,
    has_memo_parameter,
    is_importable,
    is_ordinary_in_class,
    is_own,
    is_special_data,
    own_modules,
    uncached,
)

ABSENT = object()

# The globals that Python keeps its own books under.
_OF_PYTHON = frozenset(
    {"__annotations__", "__builtins__", "__cached__", "__doc__", "__file__", "__loader__", "__name__", "__package__"}
    | {"__path__", "__spec__", "__warningregistry__", "__annotate__", "__conditional_annotations__"}
)
# The key of the variable that stands for what is registered with a functools.singledispatch.
_REGISTRY = "registry"
# The alias of a module or a class that a container or an object holds, from where any code may take it.
_WITHIN_A_VALUE = ""
_METHODS = (FunctionType, CACHED, staticmethod, classmethod, property, functools.cached_property)

# The module, the qualified name of the owner within it, and the key.
Address = tuple[str, str, "str | int"]


class Variable(NamedTuple):
    """A place that holds a value."""

    # A module, a class, an enum's member, a function, or the globals of a function that was pickled with its code.
    owner: Any
    # A name, or the position of one of a function's captured variables.
    key: str | int

    def get(self) -> Any:
        if isinstance(self.key, int):
            with suppress(ValueError):
                return self.owner.__closure__[self.key].cell_contents
            return ABSENT
        if self._is_registry():
            return dict(self.owner.registry)
        if type(self.owner) is FunctionType or self.key == "__bases__":
            return getattr(self.owner, self.key, ABSENT)
        return namespace_of(self.owner).get(self.key, ABSENT)

    def _is_registry(self) -> bool:
        return self.key == _REGISTRY and _is_dispatcher(self.owner)

    def set(self, value: Any) -> None:
        if self._is_registry():
            # Nothing public takes a registration back, so this goes to the dict behind the read-only view.
            gc.get_referents(self.owner.registry)[0].clear()
            for kind, function in value.items():
                self.owner.register(kind, function)
            return
        if isinstance(self.key, int):
            holder, name = self.owner.__closure__[self.key], "cell_contents"
        else:
            holder, name = self.owner, self.key
        if value is ABSENT:
            delattr(holder, name)
        else:
            setattr(holder, name, value)

    def address(self) -> Address | None:
        """Return the way to the same variable in another process, if it has one."""
        if isinstance(self.owner, ModuleType):
            return self.owner.__name__, "", self.key
        if isinstance(self.owner, enum.Enum):
            kind = type(self.owner)
            return (kind.__module__, _qualified_name(self.owner), self.key) if is_importable(kind) else None
        if is_importable(self.owner):
            return self.owner.__module__, self.owner.__qualname__, self.key
        return None

    def name(self) -> str:
        return str(self.owner.__code__.co_freevars[self.key]) if isinstance(self.key, int) else self.key

    def __str__(self) -> str:
        if isinstance(self.owner, dict) or isinstance(self.key, int):
            return self.name()
        if isinstance(self.owner, ModuleType):
            return f"{self.owner.__name__}.{self.key}"
        return f"{self.owner.__module__}.{_qualified_name(self.owner)}.{self.key}".removeprefix("__main__.")


def _qualified_name(owner: Any) -> str:
    return f"{type(owner).__qualname__}.{owner._name_}" if isinstance(owner, enum.Enum) else str(owner.__qualname__)


def variable_at(address: Address) -> Variable | None:
    owner = find(*address[:2])
    return None if owner is None else Variable(owner, address[2])


def namespace_of(owner: Any) -> Any:
    return owner if isinstance(owner, dict) else vars(owner)


def is_ordinary(owner: Any, name: object) -> bool:
    """Tell whether a name is the program's, rather than one that Python or an Enum keeps its own books under."""
    if not isinstance(name, str) or not name.isidentifier():
        return False
    if isinstance(owner, (ModuleType, dict)):
        return name not in _OF_PYTHON
    return is_ordinary_in_class(name)


def _is_dispatcher(value: Any) -> bool:
    return type(value) is FunctionType and value.__globals__ is vars(functools) and hasattr(value, _REGISTRY)


def _module_name(value: Any) -> object:
    if type(value) is FunctionType:
        return value.__globals__.get("__name__")
    return value.__name__ if isinstance(value, ModuleType) else value.__module__


class Reach:
    """The variables of the program's own code that some functions can reach."""

    def __init__(self, forgiving: bool = False) -> None:
        # By the owner's id and the key, in the order in which they were found.
        self.variables: dict[tuple[int, str | int], tuple[Variable, Fingerprint]] = {}
        # The modules, classes and enum members whose attributes the code may use, and by their ids functions' globals.
        self.namespaces: list[Any] = []
        self.homes: dict[int, Any] = {}
        # The names and the string constants of the code.
        self.names: set[str] = set()
        self.strings: set[str] = set()
        # The functions, classes and modules of libraries at which the search stopped.
        self.border: list[Any] = []
        self.codes: list[CodeType] = []
        # The functions with functools.cache.
        self.cached: list[Any] = []
        self._forgiving = forgiving
        # By the id of a module or a class, the names under which the code has it.
        self._aliases: dict[int, set[str]] = {}
        # The names of the code that has an import statement.
        self._imports: set[str] = set()
        self._seen: dict[int, Any] = {}
        self._waiting: list[Any] = []

    def follow(self, roots: Iterable[Any]) -> None:
        """Search from some code objects, functions, classes and modules."""
        self._waiting += roots
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.pop())
            self._visit_imported()
            self._add_attributes()

    def add(self, variable: Variable) -> None:
        """Note a variable, and leave what it holds for follow."""
        identity = id(variable.owner), variable.key
        value = variable.get()
        if identity not in self.variables and value is not ABSENT:
            # A worker will compare the value with this, and no function may have changed it since the last time.
            fingerprint = Fingerprint(value, self._forgiving, may_be_old=self._forgiving)
            self.variables[identity] = variable, fingerprint
            self._waiting += fingerprint.found
            for found in fingerprint.found:
                alias = variable.name() if found is value else _WITHIN_A_VALUE
                self._waiting.append(reflection.Alias(alias, found))

    def _visit_imported(self) -> None:
        """Visit the modules that functions may import as they run. A relative import has only the end of a name."""
        names = self._imports | (self.strings if "import_module" in self.names else set())
        parts = {part for name in names for part in name.split(".")}
        for module in sorted(own_modules):
            if module.rpartition(".")[2] in parts and module in sys.modules:
                self._visit(reflection.Alias(module.rpartition(".")[2], sys.modules[module]))
                self._visit(sys.modules[module])

    def _is_inside(self, value: Any) -> bool:
        """Tell whether the search goes into a function, a class or a module. Otherwise that is on its border."""
        return is_own(_module_name(value))

    def _visit(self, value: Any) -> None:
        if type(value) is reflection.Alias:
            self._aliases.setdefault(id(value.owner), set()).add(value.name)
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if type(value) is CodeType:
            self._read_code(value)
        elif value is os.environ:
            self.names.add("environ")
        elif type(value) is CACHED:
            self.cached.append(value)
            self._waiting += Fingerprint(uncached(value)).found
            for name in vars(value) if self._is_inside(value) else ():
                if name != "cache_parameters" and is_ordinary(value, name):
                    self.add(Variable(value, name))
        elif not self._is_inside(value):
            self.border.append(value)
            self._visit_decorated(value)
        elif type(value) is FunctionType:
            self._visit_function(value)
        elif isinstance(value, type):
            self._visit_class(value)
        else:
            self.namespaces.append(value)

    def _visit_class(self, kind: type) -> None:
        self.namespaces.append(kind)
        # A metaclass may keep a registry, or the instance of a singleton.
        self._waiting += (*kind.__bases__, type(kind))
        if not self._forgiving:
            self.add(Variable(kind, "__bases__"))
        if issubclass(kind, enum.Enum):
            # A member's pickle only names it, so its attributes are variables of their own.
            self.namespaces += [member for name, member in kind.__members__.items() if member._name_ == name]

    def _visit_decorated(self, value: Any) -> None:
        """A library's decorator may hold more of the program's functions, as singledispatch does."""
        wrapped = vars(value).get("__wrapped__") if type(value) is FunctionType else None
        if not is_own(getattr(wrapped, "__module__", None)):
            return
        self._waiting += Fingerprint(vars(value)).found
        if _is_dispatcher(value):
            self.add(Variable(value, _REGISTRY))

    def _read_code(self, code: CodeType) -> set[str]:
        """Note the names and the strings of some code and of the functions within it, and return the names."""
        self.codes.append(code)
        names = set(code.co_names)
        operations = code.co_code[::2]  # each is followed by its argument
        if opcode.opmap["IMPORT_NAME"] in operations:
            self._imports |= names
        constants = list(code.co_consts)
        while constants:
            constant = constants.pop()
            if type(constant) is str:
                self.strings.add(constant)
            elif type(constant) is CodeType:
                names |= self._read_code(constant)
            elif type(constant) in (tuple, frozenset):
                constants += constant
        self.names |= names
        return names

    def _visit_function(self, function: FunctionType) -> None:
        names = self._read_code(function.__code__)
        module = sys.modules.get(str(_module_name(function)))
        home = module if getattr(module, "__dict__", None) is function.__globals__ else function.__globals__
        self.homes[id(home)] = home
        # globals()[name] and getattr(sys.modules[__name__], name) may use any global.
        looks_up_module = "modules" in names and not reflection.NAMES.isdisjoint(names)
        opens_home = "globals" in names or looks_up_module
        for name in sorted(function.__globals__ if opens_home else names):
            if is_ordinary(home, name):
                self.add(Variable(home, name))
        parts: list[str | int] = [*range(len(function.__closure__ or ()))]
        parts += [name for name in vars(function) if is_ordinary(function, name)]
        if not (self._forgiving and has_memo_parameter(function)):
            parts += [name for name in ("__defaults__", "__kwdefaults__") if getattr(function, name)]
        # Code that an import hook has rewritten, as pytest's does, needs hidden globals that a worker lacks.
        if not self._forgiving and not any(name.startswith("@") for name in names):
            parts.append("__code__")
        for key in parts:
            self.add(Variable(function, key))

    def _add_attributes(self) -> None:
        names = self.names if reflection.NAMES.isdisjoint(self.names) else self.names | self.strings
        exposed = self._exposed()
        for owner in list(self.namespaces):
            for name, value in list(vars(owner).items()):
                # Python and libraries call methods that the program's code never names.
                is_method = isinstance(owner, type) and issubclass(type(value), _METHODS) and name.isidentifier()
                may_be_used = name in names or name == "__getattr__" or id(owner) in exposed
                is_data = may_be_used and is_ordinary(owner, name) or is_special_data(owner, name, name in names)
                if is_method or is_data:
                    self.add(Variable(owner, name))

    def _exposed(self) -> set[int]:
        """Return the ids of the modules and the classes of which the code may use any attribute, by a computed name."""
        if not any(map(reflection.computes_names, self.codes)):
            return set()
        values = {name for code in self.codes for name in reflection.names_of_values(code)}
        values.add(_WITHIN_A_VALUE)
        exposed = set()
        for owner in self.namespaces:
            aliases = self._aliases.get(id(owner), set())
            nameless_ways = {"self", "cls"} if isinstance(owner, type) else {"import_module", "modules"}
            if not aliases or not values.isdisjoint(aliases | nameless_ways):
                exposed.add(id(owner))
        return exposed
