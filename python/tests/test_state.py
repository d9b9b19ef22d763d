"""A function sees the variables of modules as the program has them, or fails and names the one that it cannot have."""

import base64
import decimal
import enum
import importlib
import logging
import string
from unittest import mock

import pytest
from conftest import answer, output_of

from dalang import JobError, _shipping, _state


def test_changes_to_a_module_reach_every_platform(anywhere, shop):
    shop.RATE = 3
    shop.PRICES.update(tea=2, gone=shop.MISSING)
    shop.Tax.percent = 7
    shop.tax.bonus = 100
    shop.scale = shop.scaler(5)
    shop.with_default.__defaults__[0].append(4)
    shop.ADDED = "new"
    del shop.DOOMED
    name = shop.__name__

    def everything(x):
        return {
            "directly": shop.RATE,
            "through helpers": shop.twice_rated(x),
            "in place": [shop.price("tea"), shop.price("gone"), shop.price("coffee")],
            "class attribute": shop.Tax.percent,
            "methods": [shop.tax.apply(x), shop.Tax.of(x), shop.Tax().rate],
            "closure": shop.scale(x),
            "default": shop.with_default(x),
            "added and deleted": [shop.ADDED, hasattr(shop, "DOOMED")],
            "imported inside": importlib.import_module(name).RATE,
        }

    assert answer(anywhere, everything) == everything(10)


@pytest.mark.parametrize(
    "reach",
    [
        lambda shop: shop.rated,
        lambda shop: shop.tax.apply,
        lambda shop: shop.Tax.of,
        lambda shop: shop.dispatched,
        lambda shop: lambda _: shop.cached_rate(),
        lambda shop: lambda _: getattr(shop, "RA" + "te".upper()),
        lambda shop: lambda _, held={"a": shop}: getattr(held.get("a"), "RA" + "te".upper()),
    ],
    ids=["function", "method", "classmethod", "decorated", "cached", "computed name", "module in a dict"],
)
def test_each_job_has_the_values_of_its_start(s, shop, reach):
    function = reach(shop)
    planned = s.from_iterable([10]).map(function)
    for value in (2, 5, 1):
        shop.RATE = shop.Tax.percent = value
        shop.cached_rate.cache_clear()
        assert planned.collect() == [function(10)]


def test_the_methods_of_elements_see_changes(s, shop, tmp_path):
    shop.RATE = 3
    assert answer(s, str, shop.Tax()) == "tax at 3"
    s.from_iterable([shop.Tax()]).write(tmp_path / "taxes", "object")
    shop.RATE = 4
    assert s.read_objects(tmp_path / "taxes").map(str).collect() == ["tax at 4"]


def test_a_patched_function_is_used_and_then_is_not(s, shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shop, "rated", lambda x: x + 1)
        patch.setattr(shop.Tax, "apply", lambda self, x: -x)
        assert answer(s, lambda x: (shop.twice_rated(x), shop.tax.apply(x))) == (12, -10)
    assert answer(s, lambda x: (shop.twice_rated(x), shop.tax.apply(x))) == (10, 10)


def test_an_import_within_a_function_sees_changes(s, shop, module):
    user = module(f"def rate(_):\n    from {shop.__name__} import RATE\n    return RATE")
    shop.RATE = 9
    assert answer(s, user.rate) == 9


def test_the_settings_of_an_installed_package(s, module):
    package = module("LEVEL = 1\n\ndef level(_):\n    return LEVEL", "site-packages")
    package.LEVEL = 2
    assert answer(s, package.level) == 2


def test_a_patched_function_of_an_installed_package(s, module, shop):
    package = module("def rate():\n    return 1\n\ndef price(x):\n    return x * rate()", "site-packages")
    shop.RATE = 7
    package.rate = lambda: shop.RATE
    assert answer(s, package.price) == 70
    assert answer(s, lambda _: package.rate()) == 7


def test_a_patched_function_of_the_standard_library(s, monkeypatch):
    monkeypatch.setattr(string, "capwords", lambda text: "patched")
    assert answer(s, lambda _: string.capwords("a b")) == "patched"
    monkeypatch.undo()
    assert answer(s, lambda _: string.capwords("a b")) == "A B"


def test_a_mock_in_a_library_is_named(s):
    with mock.patch("string.capwords", return_value="x"), pytest.raises(JobError, match=r"string\.capwords"):
        answer(s, lambda _: string.capwords("a b"))


def test_a_patch_that_an_import_makes_is_applied_once(s, module):
    package = module("def rate():\n    return 1", "site-packages")
    source = f"""
        import functools
        import {package.__name__} as package
        original = package.rate
        package.rate = functools.wraps(original)(lambda: original() + 1)

        def rate(_):
            return package.rate()
    """
    assert answer(s, module(source).rate) == 2


def test_a_path_that_the_program_gives_a_package(s, module):
    package = module("FOLDER = '/old'\n\ndef folder(_):\n    return FOLDER", "site-packages")
    program = module(f"import {package.__name__} as package\n\ndef move():\n    package.FOLDER = '/new'")
    program.move()
    assert answer(s, package.folder) == "/new"


def test_what_cannot_be_sent_is_named(s, shop):
    assert answer(s, lambda _: shop.client.limit) == 1
    shop.client.limit = 2
    with pytest.raises(JobError, match=r"uses shop\d+\.client, which a worker's import may not .* cannot be pickled"):
        answer(s, lambda _: shop.client.limit)
    shop.connection = shop.own_connection()
    with pytest.raises(JobError, match=r"uses shop\d+\.connection, .* functools\.cache"):
        answer(s, shop.lookup)
    assert answer(s, lambda x: shop.own_connection().execute("SELECT ?", [x]).fetchone()) == (10,)
    shop.PRICES["large"] = bytes(33 << 20)
    with pytest.raises(JobError, match=r"uses shop\d+\.PRICES, .* more than 32 MiB"):
        answer(s, shop.price)


def test_a_connection_that_is_replaced_is_named(s, module):
    source = """
        import sqlite3
        {0} = sqlite3.connect(":memory:")

        def ask(x):
            return {0}.execute("SELECT ?", [x]).fetchone()[0]
    """
    assert answer(s, module(source.format("untouched")).ask) == 10
    store = module(source.format("database"))
    store.database = store.sqlite3.connect(":memory:")
    with pytest.raises(JobError, match=r"uses shop\d+\.database, "):
        answer(s, store.ask)


def test_getattr_sends_only_what_it_can_reach(s, module):
    keys = module("""
        import sqlite3, sys
        TOKEN, RATE, connection = "hunter2", 2, None

        def connect():
            global connection
            connection = sqlite3.connect(":memory:")

        def scale(x):
            return x * RATE
    """)
    keys.connect()
    for function in (
        lambda x: keys.scale(x) if hasattr(x, "real") else 0,
        lambda x: keys.scale(getattr(x, "REAL".lower())),
        lambda x: getattr(keys, "RATE", 0) * x,
    ):
        data = s.from_iterable([10]).map(function)
        state = _state.of([data._node], _shipping.environment()["modules"])
        assert b"hunter2" not in base64.b64decode(state.pickled)
        assert data.collect() == [20]


HIDDEN = """
    import contextvars, functools, queue, threading, types
    import sqlalchemy

    __version__ = "1"
    ENGINES = {"main": sqlalchemy.create_engine("sqlite:///a.db")}
    options = types.SimpleNamespace(rate=1, lock=threading.Lock())
    local, context, waiting = threading.local(), contextvars.ContextVar("rate", default=1), queue.Queue()
    local.rate = 1

    class Slotted:
        __slots__ = ("rate", "lock")

        def __init__(self):
            self.rate, self.lock = 1, threading.Lock()

    class Lazy:
        @functools.cached_property
        def rate(self):
            return 1

    slotted, lazy, guarded = Slotted(), Lazy(), Lazy()
    guarded.lock = threading.Lock()

    @functools.singledispatch
    def show(x):
        return "any"

    @functools.cache
    def settings():
        return {"rate": 1}
"""


def test_hidden_state_is_sent(s, module):
    hidden = module(HIDDEN)

    def read(x):
        return hidden.__version__, hidden.show(x), hidden.settings()["rate"], hidden.lazy.rate

    hidden.__version__ = "2"
    hidden.show.register(int, lambda _: "int")
    hidden.settings()["rate"] = hidden.lazy.rate = 5
    assert answer(s, read) == ("2", "int", 5, 5)
    hidden.settings()["rate"] = 1
    assert answer(s, read) == ("2", "int", 1, 5)


def test_what_a_thread_or_a_context_holds_is_sent(s, module):
    hidden = module(HIDDEN)

    def read(_):
        return hidden.local.rate, hidden.context.get()

    assert answer(s, read) == (1, 1)
    for value in (5, decimal.Decimal("1.5"), decimal.Decimal("2.5")):
        hidden.local.rate = value
        hidden.context.set(value)
        assert answer(s, read) == (value, value)
    hidden.local.lock = hidden.threading.Lock()
    with pytest.raises(JobError, match=r"\.local, which a worker's import may not give"):
        answer(s, read)


def test_a_cached_property_of_an_object_that_cannot_be_pickled(s, module):
    hidden = module(HIDDEN)
    assert hidden.guarded.rate == 1
    assert answer(s, lambda _: hidden.guarded.rate) == 1
    hidden.guarded.rate = 5
    assert answer(s, lambda _: hidden.guarded.rate) == 5
    del hidden.guarded.rate
    assert answer(s, lambda _: hidden.guarded.rate) == 1


@pytest.mark.parametrize("decorator", ["cache", "lru_cache(8)"])
def test_changed_results_of_a_cached_function_are_sent(s, module, decorator):
    rates = module(f"""
        import functools

        @functools.{decorator}
        def of(city, year=0):
            return {{"rate": 1}}

        BY_NAME = {{"of": of}}
    """)
    user = module(f"from {rates.__name__} import of")

    def read(_):
        calls = rates.of("Solo"), user.of("Solo", year=2), rates.BY_NAME["of"](("a", 1), 3), rates.of("Bogor")
        return [result["rate"] for result in calls]

    rates.of("Solo")["rate"] = 2
    rates.of("Solo", year=2)["rate"] = 3
    rates.of(("a", 1), 3)["rate"] = 4
    assert answer(s, read) == [2, 3, 4, 1]
    rates.of.cache_clear()
    assert answer(s, read) == [1, 1, 1, 1]


def test_changed_results_of_any_class_are_sent(s, module):
    made = module("""
        import argparse, collections, functools, pandas

        arguments = functools.cache(lambda: argparse.Namespace(limit=1))

        def count():
            return collections.Counter()

        counts = functools.cache(count)

        @functools.cache
        def rates():
            return pandas.Series([1])
    """)
    made.arguments().limit = 5
    made.counts()["a"] = 6
    made.rates()[0] = 7
    assert answer(s, lambda _: [made.arguments().limit, made.counts()["a"], int(made.rates()[0])]) == [5, 6, 7]


def test_changed_results_of_a_cached_function_in_the_script(script):
    source = """
        import dalang, functools

        class Settings:
            rate = 1

            def scale(self, x):
                return x * settings("shop").rate

        @functools.cache
        def settings(name):
            return Settings()

        settings("shop").rate = 5
        print(dalang.Session().from_iterable([2]).map(lambda x: settings("other").scale(x)).collect())
    """
    assert output_of(script(source)) == "[10]\n"


def test_hidden_state_that_cannot_be_sent_is_named(s, module):
    hidden = module(HIDDEN)
    readers = {
        "ENGINES": lambda _: str(hidden.ENGINES["main"].url),
        "options": lambda _: hidden.options.rate,
        "slotted": lambda _: hidden.slotted.rate,
        "waiting": lambda _: hidden.waiting.qsize(),
    }
    for read in readers.values():
        assert answer(s, read) == read(10)
    with pytest.raises(JobError, match=r"\.waiting, and a function has changed that"):
        answer(s, lambda x: hidden.waiting.put(x))
    hidden.ENGINES.update(main=hidden.sqlalchemy.create_engine("sqlite:///b.db"))
    hidden.options.rate = hidden.slotted.rate = 5
    hidden.waiting.put(decimal.Decimal(5))
    for name, read in readers.items():
        with pytest.raises(JobError, match=rf"uses shop\d+\.{name}, which a worker's import may not give"):
            answer(s, read)


def test_large_constants(s, module):
    large = module("""
        SETS = {i: {f"{i}{letter}" * 2000 for letter in "abc"} for i in range(1500)}
        WORDS = {f"word{i}": [i] for i in range(60_000)}
    """)
    assert answer(s, lambda x: len(large.SETS[x])) == 3
    for value in (10, 10.0, 7):
        large.WORDS["word10"][0] = value
        assert answer(s, lambda x: repr(large.WORDS[f"word{x}"][0])) == repr(value)


def test_a_large_constant_keeps_its_shared_parts(s, module):
    large = module("ROWS = [[i] for i in range(100_000)]")
    large.ROWS[1] = large.ROWS[0]
    large.ROWS[2].append(large.ROWS)
    assert answer(s, lambda _: large.ROWS[1] is large.ROWS[0] and large.ROWS[2][1] is large.ROWS)


def test_another_attribute_of_the_same_name_is_no_obstacle(s, module):
    jobs = module("""
        import threading
        lock = threading.Lock()

        def prepare(job):
            job.lock = threading.Lock()
    """)
    assert answer(s, lambda _: jobs.lock.locked()) is False


INDIRECT = """
    import abc, functools, threading, types

    RATES = {"tea": 1}

    def __getattr__(name):
        if name not in RATES:
            raise AttributeError(name)
        return RATES[name]

    def make_class():
        class Made:
            rate = 1

            @staticmethod
            @functools.cache
            def settings():
                return {"rate": 1}

        return Made

    class Singleton(type):
        instances = {}

        def __call__(cls):
            if cls not in Singleton.instances:
                Singleton.instances[cls] = super().__call__()
            return Singleton.instances[cls]

    class Settings(metaclass=Singleton):
        rate = 1

    class Plugin(abc.ABC):
        pass

    class Printer:
        @functools.singledispatchmethod
        def show(self, x):
            return 1

    class Lazy:
        def __init__(self):
            self.lock = threading.Lock()

        @functools.cached_property
        def options(self):
            return types.SimpleNamespace(rate=1)

    class Table(dict):
        pass

    @functools.cache
    def shared():
        return Lazy()

    Made, made, LAZY, ready, table = make_class(), make_class()(), {"a": Lazy()}, threading.Event(), Table()
    shared.rate, table.rate, table.lock = 1, 1, threading.Lock()
"""


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("m.RATES['tea'] = 5", "m.tea"),
        ("m.Made.rate = 5", "m.Made().rate"),
        ("type(m.made).rate = 5", "m.made.rate"),
        ("m.Made.settings()['rate'] = 5", "m.Made.settings()['rate']"),
        ("m.Settings().rate = 5", "m.Settings().rate"),
        ("class Added(m.Plugin): rate = 5", "max([1, *(kind.rate for kind in m.Plugin.__subclasses__())])"),
        ("m.Plugin.register(int)", "5 if isinstance(0, m.Plugin) else 1"),
        ("vars(m.Printer)['show'].register(int, lambda self, x: 5)", "m.Printer().show(0)"),
        ("m.LAZY['a'].options.rate = 5", "m.LAZY['a'].options.rate"),
        ("m.shared().options.rate = 5", "m.shared().options.rate"),
        ("m.shared.rate = 5", "m.shared.rate"),
    ],
)
def test_state_that_is_reached_indirectly(s, module, change, read):
    script = {"m": module(INDIRECT), "__name__": "__main__"}
    function = eval(f"lambda _: {read}", script)
    assert answer(s, function) == 1
    exec(change, script)  # noqa: S102
    assert answer(s, function) == 5


def test_an_event_and_a_subclass_of_dict_that_have_changed_are_named(s, module):
    indirect = module(INDIRECT)
    readers = {"ready": lambda _: indirect.ready.is_set(), "table": lambda _: indirect.table.rate}
    assert [answer(s, read) for read in readers.values()] == [False, 1]
    indirect.ready.set()
    indirect.table.rate = 5
    for name, read in readers.items():
        with pytest.raises(JobError, match=rf"uses shop\d+\.{name}, "):
            answer(s, read)


SPECIAL = """
    import enum, functools, logging, threading, weakref

    class Thing:
        rate = 1
        __rate__ = _rate_ = __doomed__ = 1

    class Dear:
        rate = 5

    class Child(Thing):
        pass

    class Colour(enum.Enum):
        RED = 1

        def __init__(self, _):
            self.rate = 1

        @functools.cached_property
        def price(self):
            return 1

    def rate():
        return (lambda: 1)()

    class Client:
        def __init__(self):
            self.lock, self._rates = threading.Lock(), None

        def rates(self):
            if self._rates is None:
                self._rates = [1]
            return self._rates

        @functools.cached_property
        def pool(self):
            return {"rate": 1, "lock": threading.Lock()}

    @functools.cache
    def shared():
        return Client()

    thing, client, log = Thing(), Client(), logging.getLogger(__name__)
    by_key, by_value, members = weakref.WeakKeyDictionary({thing: 1}), weakref.WeakValueDictionary(), weakref.WeakSet()
    quiet = logging.getLogger(__name__ + ".quiet")
    quiet.disabled = True
"""


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("m.by_key[m.thing] = 5", "m.by_key[m.thing]"),
        ("kept = m.by_value['a'] = m.Dear()", "m.by_value.get('a', m.thing).rate"),
        ("kept = m.Dear(); m.members.add(kept)", "max([1, *(member.rate for member in m.members)])"),
        ("m.members.add(m.thing)", "5 if m.thing in m.members else 1"),
        ("m.Colour.RED.rate = 5", "m.Colour(1).rate"),
        ("m.Colour.RED.price = 5", "m.Colour.RED.price"),
        ("del m.Colour.RED.rate", "getattr(m.Colour.RED, 'rate', 5)"),
        ("m.rate.__code__ = (lambda: (lambda: 5)()).__code__", "m.rate()"),
        ("m.Child.__bases__ = (m.Dear,)", "m.Child().rate"),
        ("m.Thing.__rate__ = 5", "m.thing.__rate__"),
        ("m.Thing._rate_ = 5", "m.thing._rate_"),
        ("del m.Thing.__doomed__", "getattr(m.Thing, '__doomed__', 5)"),
        ("m.log.disabled = True", "5 if m.log.disabled else 1"),
        ("m.quiet.disabled = False", "1 if m.quiet.disabled else 5"),
        ("m.shared().rates()[0] = 5", "m.shared().rates()[0]"),
    ],
)
def test_state_that_a_pickle_leaves_out(s, module, change, read):
    script = {"m": module(SPECIAL), "__name__": "__main__"}
    function = eval(f"lambda _: {read}", script)
    assert answer(s, function) == 1
    exec(change, script)  # noqa: S102
    assert answer(s, function) == function(10) == 5


def test_the_members_of_an_enum_that_is_pickled_with_its_code(s):
    class Colour(enum.Enum):
        RED = 1

    Colour.rate, Colour.RED.rate = 1, 5
    assert answer(s, lambda _: Colour.RED.rate) == 5
    del Colour.RED.rate
    assert answer(s, lambda _: Colour.RED.rate) == 1


def test_logging_that_is_disabled_as_a_whole(s):
    logging.disable(logging.ERROR)
    try:
        assert answer(s, lambda _: logging.root.isEnabledFor(logging.ERROR)) is False
    finally:
        logging.disable(logging.NOTSET)
    assert answer(s, lambda _: logging.root.isEnabledFor(logging.ERROR)) is True


@pytest.mark.parametrize("owner", ["client", "shared()"])
def test_a_cached_property_that_cannot_be_sent_is_compared(s, module, owner):
    read = eval(f"lambda _: m.{owner}.pool", {"m": module(SPECIAL), "__name__": "__main__"})
    assert read(10)["rate"] == answer(s, lambda x: read(x)["rate"]) == 1
    read(10)["rate"] = 5
    with pytest.raises(JobError, match=rf"shop\d+\.{owner.strip('()')}, .* cached property pool is not what"):
        answer(s, lambda x: read(x)["rate"])
