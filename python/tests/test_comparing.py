"""Some calls are made again in the program. Another result fails the job, and nothing else shows that they were."""

import collections
import dataclasses
import datetime
import decimal
import functools
import hashlib
import logging
import multiprocessing
import operator
import os
import pickle
import random
import socket
import sqlite3
import sys
import threading
import time
import uuid

import pytest
from conftest import answer, output_of

import dalang
from dalang import JobError, _comparing, _shipping
from dalang_worker import likeness, replay, sandbox, snapshots

LIBRARY = """
    _settings = {"rate": 1}

    def configure(rate):
        _settings["rate"] = rate

    def scale(x):
        return x * _settings["rate"]
"""
UNITS = {"rate": 1}
DIFFERS = r"in a worker, but .* in the program.*dalang.worker.inspect=false"


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """On a busy machine, a fork of the tests' large process can take all the time that a job has for comparing."""
    monkeypatch.setattr(_comparing, "_SECONDS_FOR_A_JOB", 10)
    monkeypatch.setattr(_comparing, "_SECONDS_FOR_MORE_CALLS", 5)
    monkeypatch.setattr(replay, "MOST_SECONDS", 0.5)


@pytest.fixture
def library(module, monkeypatch, tmp_path):
    """An installed package with a setting that nothing sends."""
    folders = (*_shipping._installed(), str(tmp_path / "site-packages"))
    monkeypatch.setattr(_shipping, "_installed", lambda: folders)
    return module(LIBRARY, "site-packages")


def test_a_setting_that_is_not_sent_is_found_on_every_platform(anywhere, library):
    assert answer(anywhere, library.scale) == 10
    library.configure(3)
    with pytest.raises(JobError, match=r"map at conftest.py:\d+ gives 10 for 10 in a worker, but 30 in the program"):
        answer(anywhere, library.scale)


def test_a_function_in_sql_is_compared(s, library):
    s.register_function("library_scale", library.scale, int)
    library.configure(3)
    with pytest.raises(JobError, match="library_scale gives 10 for 10 in a worker, but 30 in the program"):
        s.sql("SELECT library_scale(10)").collect()


@pytest.mark.parametrize(
    "build",
    [
        lambda data, f: data.map(lambda x: f(x) if x == 10 else x),
        lambda data, f: data.filter(lambda x: f(x) > 5),
        lambda data, f: data.flat_map(lambda x: range(f(x))),
        lambda data, f: data.map_partitions(lambda xs: (f(x) for x in xs)),
        lambda data, f: data.map_partitions(lambda xs: [sum(map(f, xs))]),
        lambda data, f: data.sort(f),
        lambda data, f: data.reduce(lambda a, b: f(a) + b),
        lambda data, f: data.map(lambda x: (0, x)).reduce_pairs(lambda a, b: a + f(b)),
        lambda data, f: data.map(f).retry(2).count(),
        lambda data, f: data.map(lambda x: print(x) or logging.getLogger().warning("a") or f(x)),
        lambda data, f: data.map(lambda x, odd=frozenset("13"): str(x) in odd and f(x)),
        lambda data, f: data.map(lambda x: (os.getpid(), x)).map(lambda pair: f(pair[1])),
    ],
)
def test_every_kind_of_function_is_compared(library, build):
    with dalang.Session(["local"], config={"dalang.parallelism": 1}) as s:
        library.configure(3)
        with pytest.raises(JobError, match=DIFFERS):
            build(s.from_iterable(range(1, 25)), library.scale).collect()


def test_a_batch_is_compared_and_nothing_is_written(s, library, tmp_path):
    import pyarrow

    def scale(batch):
        return pyarrow.table({"n": [library.scale(n) for n in batch["n"].to_pylist()]})

    library.configure(3)
    scaled = s.from_arrow(pyarrow.table({"n": [1, 2]})).map_batches(scale, {"n": pyarrow.int64()})
    with pytest.raises(JobError, match=DIFFERS):
        scaled.write(tmp_path / "scaled.csv")
    assert not (tmp_path / "scaled.csv").exists()


def test_the_comparison_can_be_turned_off(library):
    library.configure(3)
    with dalang.Session(config={"dalang.worker.inspect": False}) as trusting:
        assert answer(trusting, library.scale) == 10


STORE = """
    import functools, sqlite3

    def connect():
        made = sqlite3.connect({path!r})
        made.execute("CREATE TABLE IF NOT EXISTS rates AS SELECT 'tea' AS name, 1 AS rate")
        return made

    db, lazy, cached = connect(), None, functools.cache(connect)

    def lazily():
        global lazy
        if lazy is None:
            lazy = connect()
        return lazy

    def rate(connection, name):
        return connection.execute("SELECT sum(rate) FROM rates WHERE name LIKE ?", [name]).fetchone()[0]
"""


@pytest.mark.parametrize("way", ["db", "cached()"])
def test_a_statement_on_a_database_in_memory_is_found_without_a_sample(s, module, way):
    store = module(STORE.format(path=":memory:"))
    connection = eval(f"lambda: store.{way}", {"store": store, "__name__": "__main__"})

    def rate(name):
        return os.getpid() and store.rate(connection(), name)

    assert store.rate(connection(), "tea") == answer(s, rate, "tea") == 1
    connection().execute("UPDATE rates SET rate = 5")
    with pytest.raises(JobError, match="the program has changed what only its own connection to SQLite holds"):
        answer(s, rate, "tea")


def test_a_database_in_a_file_is_shared_and_its_connection_is_not(s, module, tmp_path):
    store = module(STORE.format(path=str(tmp_path / "shop.db")))

    def rate(name):
        return store.rate(store.db, name)

    with store.db:
        store.db.execute("UPDATE rates SET rate = 5")
    assert answer(s, rate, "TEA") == 5
    from_another_thread = []
    thread = threading.Thread(target=lambda: from_another_thread.append(answer(s, rate, "TEA")))
    thread.start()
    thread.join()
    assert from_another_thread == [5]
    store.db.execute("PRAGMA case_sensitive_like = true")
    with pytest.raises(JobError, match="gives 5 for 'TEA' in a worker, but None in the program"):
        answer(s, rate, "TEA")


def test_lazy_set_up_that_the_program_has_changed(s, module):
    store = module(STORE.format(path=":memory:"))

    def rate(name):
        return store.rate(store.lazily(), name)

    assert rate("tea") == answer(s, rate, "tea") == 1
    store.lazily().execute("UPDATE rates SET rate = 5")
    with pytest.raises(JobError, match="gives 1 for 'tea' in a worker, but 5 in the program"):
        answer(s, rate, "tea")


@pytest.mark.parametrize(
    ("in_script", "in_function", "fails"),
    [
        ('store.db.execute("SET search_path = old")', "0", True),
        ('from store import db; db.cursor().execute("USE old")', "0", True),
        ("store.db.timeout = 5", "0", True),
        ('store.db.execute("SELECT 1")', 'store.db.execute("SET search_path = old")', False),
    ],
)
def test_a_connection_to_a_server_that_the_script_sets_up(script, tmp_path, in_script, in_function, fails):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/remote.py").write_text(
        "import socket\nclass Connection:\n"
        "    def __init__(self): self.near, self.far = socket.socketpair()\n"
        "    def cursor(self): return self\n"
        "    def execute(self, text): return self.near.send(text.encode())\n"
    )
    (tmp_path / "store.py").write_text("import remote\ndb = remote.Connection()")
    source = f"""
        import site, sys
        sys.path.append({str(tmp_path / "site-packages")!r})
        site.USER_SITE = sys.path[-1]
        import dalang, store
        {in_script}

        def ask(x):
            {in_function}
            return store.db.execute(x)

        try:
            print(dalang.Session().from_iterable(["SELECT"]).map(ask).collect())
        except dalang.JobError as error:
            print(error)
    """
    said = output_of(script(source))
    assert "uses store.db" in said and "job.py:6 changes it" in said if fails else said == "[6]\n"


def test_an_element_that_changes_before_its_cached_method(s, module):
    made = module("""
        import functools

        class Shop:
            def __init__(self, rate):
                self.rate = rate

            @functools.cache
            def price(self):
                return 10 * self.rate

        def dearer(shop):
            shop.rate += 1
            return shop.price()
    """)
    tried, untried = made.Shop(1), made.Shop(5)
    assert tried.price() == 10
    assert answer(s, made.dearer, untried) == 60
    with pytest.raises(JobError, match="the same Shop or only one like it"):
        answer(s, made.dearer, tried)

    tried.rate = 2
    planned = s.from_iterable([tried]).map(made.Shop.price)
    tried.rate = 3
    with pytest.raises(JobError, match="the same Shop or only one like it"):
        planned.collect()


def test_effects_happen_once(s, tmp_path, capfd):
    log, marker, counter = tmp_path / "log", tmp_path / "marker", dalang.Counter("calls")
    with sqlite3.connect(tmp_path / "calls.db") as database:
        database.execute("CREATE TABLE calls (x)")

    def write(x):
        with log.open("a") as file:
            return file.write(f"{x}\n")

    def insert(x):
        with sqlite3.connect(tmp_path / "calls.db") as own:
            return own.execute("INSERT INTO calls VALUES (?)", [x]).rowcount

    def write_if_missing(_):
        return "kept" if marker.exists() else marker.touch() or "written"

    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        for function in (write, insert, lambda _: socket.create_connection(address).close()):
            answer(s, function)
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
    assert log.read_text() == "10\n"
    assert database.execute("SELECT * FROM calls").fetchall() == [(10,)]
    assert answer(s, write_if_missing) == "written"
    answer(s, lambda x: counter.add(x))
    assert s.last_report().counters == {"calls": 10}
    with dalang.Session() as fresh:
        answer(fresh, lambda _: print("said", flush=True))
    assert "".join(capfd.readouterr()).count("said") == 1


def test_the_sandbox_stops_before_an_effect_on_what_the_program_has_open(tmp_path):
    (tmp_path / "text").write_text("abc")
    shared = multiprocessing.RawValue("i", 0)
    near, far = socket.socketpair()
    far.send(b"x")
    with near, far, (tmp_path / "text").open("r+b", buffering=0) as file:
        effects = [
            lambda: setattr(shared, "value", 1),
            lambda: near.send(b"y"),
            lambda: near.recv(1),
            lambda: file.read(1),
            lambda: file.write(b"z"),
            lambda: os.remove(tmp_path / "text"),
            lambda: os.system(f"touch {tmp_path}/made"),
            lambda: time.sleep(60),
            lambda: all(iter(lambda: True, False)),
        ]
        for effect in effects:

            def work(effect=effect):
                yield (tmp_path / "text").read_text()
                yield effect()

            assert sandbox.run(work, 0.05).messages == ["abc"]
        far.setblocking(False)
        with pytest.raises(BlockingIOError):
            far.recv(1)
        assert (shared.value, near.recv(1), file.read()) == (0, b"x", b"abc")
    assert os.listdir(tmp_path) == ["text"]


def test_functions_that_are_meant_to_vary_pass(s, module):
    import numpy

    made = module("""
        import time
        WORDS, started = {"tea", "rice", "salt", "fish", "oil"}, None

        def since(_):
            global started
            if started is None:
                started = time.time()
            return started

        class Plain:
            pass

        plain = Plain()
    """)
    seeded, of_numpy = random.Random(1), numpy.random.default_rng(1)
    functions = [
        lambda _: random.random() < 0.5,
        lambda _: seeded.random() < 0.05,
        lambda _: bool(of_numpy.random() < 0.05),
        lambda _: uuid.uuid4(),
        lambda _: time.time(),
        lambda _: int(time.monotonic() * 100),
        lambda _: datetime.datetime.now().isoformat(),
        lambda _: sqlite3.connect(":memory:").execute("SELECT strftime('%f', 'now'), random() % 2").fetchone(),
        lambda _: (os.getpid(), threading.get_ident()),
        lambda _: dict(os.environ),
        lambda _: [*made.WORDS],
        lambda x: " ".join(set(x)),
        lambda x: f"{set(x)}",
        lambda x: set(x).pop(),
        lambda x: max(set(x), key=x.count),
        lambda x: hash(x) % 100,
        lambda _: (id(made.plain), repr(made.plain)),
        functools.partial(sorted, key=lambda letter: hash(letter)),
        hash,
        made.since,
    ]
    words = s.from_iterable([f"abcdefgh{i}" for i in range(40)])
    for function in functions:
        assert len(words.map(function).collect()) == 40


def test_functions_that_rest_on_the_salt_of_hashes_pass(s, module):
    made = module("""
        class Tags(set):
            pass

        class Frozen(frozenset):
            def __iter__(self):
                return super().__iter__()
    """)
    functions = [
        lambda x: ",".join(made.Tags(x.split())),
        lambda x: ",".join(made.Frozen(x.split())),
        lambda x: ",".join(type("Late", (set,), {})(x.split())),
        lambda x: hashlib.md5(pickle.dumps(set(x.split()))).hexdigest(),
        lambda x: x.__hash__(),
        # Only another salt shows these.
        lambda x: operator.methodcaller("__hash__")(x.upper()),
        lambda x: [*map(operator.methodcaller("__hash__"), [x.upper()])],
    ]
    # A string of one letter has its hash already.
    for text in ("the quick brown fox jumps over lazy dogs", "a b c d e f g h"):
        for function in functions:
            assert len(s.from_iterable([text]).map(function).collect()) == 1


@pytest.mark.parametrize("look_up", [lambda table, name: table[name], lambda table, name: table.get(name)])
def test_a_look_up_by_a_string_is_compared(s, library, look_up):
    library.configure(3)
    with pytest.raises(JobError, match="gives 1 for 'RATE' in a worker, but 3 in the program"):
        answer(s, lambda name: library.scale(look_up(UNITS, name.lower())), "RATE")


@pytest.mark.parametrize("count", [0, 3, 32, 40])
def test_an_iterator_is_used_as_a_loop_uses_it(s, module, count):
    made = module("""
        class Bare:
            def __init__(self, count):
                self.count, self.given = count, 0

            def __next__(self):
                self.given += 1
                if self.given == self.count + 1:  # and it would go on after that
                    raise StopIteration
                assert self.given <= self.count
                return self.given

        class Rewinding(Bare):
            def __iter__(self):
                self.given = 0
                return self

        class Box:
            def __init__(self, count):
                self.count = count

            def __iter__(self):
                return Bare(self.count)
    """)
    data, expected = s.from_iterable([count]), list(range(1, count + 1))
    for kind in (made.Rewinding, made.Box):
        assert data.flat_map(kind).collect() == expected
        assert data.map_partitions(lambda counts, kind=kind: kind(sum(counts))).collect() == expected


@pytest.mark.parametrize("hook", ["__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__"])
def test_recording_leaves_an_element_as_it_is(s, module, hook):
    made = module(f"""
        class Response:
            def __init__(self, text):
                self.unread = [text]

            def {hook}(self, *_):
                self.unread.clear()
                return ()
    """)
    responses = s.from_iterable(["hello"]).map(lambda text: {"nested": [made.Response(text)]})
    assert responses.map(lambda found: found["nested"][0].unread).collect() == [["hello"]]


@dataclasses.dataclass
class Sale:
    amount: decimal.Decimal


Point = collections.namedtuple("Point", "x y")


def test_common_values_are_recorded():
    import numpy
    import pandas
    import pyarrow

    from dalang_worker import row

    frame = pandas.DataFrame({"n": [1], "name": ["tea"], "at": [pandas.Timestamp(0, tz="UTC")]})
    values = [Sale(decimal.Decimal(1)), Point(1, 2j), collections.Counter("aab"), collections.defaultdict(list)]
    values += [datetime.datetime.now(datetime.timezone.utc), uuid.uuid4(), range(3), row.make(("a",), (1,))]
    values += [numpy.arange(3), numpy.float32(1), frame, frame["n"], pyarrow.record_batch({"n": [1]})]
    for value in values:
        assert not likeness.differ(pickle.loads(snapshots.take(value)), value)


def test_the_sandbox_runs_no_handler_of_a_fork(script):
    source = """
        import ctypes, os, threading, numpy
        from dalang_worker import sandbox

        ran = []
        os.register_at_fork(before=lambda: ran.append("Python"), after_in_child=lambda: os._exit(0))
        in_c = ctypes.CFUNCTYPE(None)(lambda: ran.append("C"))
        getattr(ctypes.CDLL(None), "__register_atfork")(in_c, in_c, None, None)
        print(sandbox.run(lambda: [1], 1).messages, ran)

        def multiply():
            while not done.is_set():
                numpy.ones((300, 300)) @ numpy.ones((300, 300))

        done = threading.Event()
        threading.Thread(target=multiply).start()
        print(any([sandbox.run(lambda: [1], 1).messages for _ in range(10)]))
        done.set()
    """
    assert output_of(script(source)) == "[1] []\nTrue\n"


@pytest.mark.skipif(sys.version_info < (3, 10), reason="it looks for signals between any two instructions")
def test_a_signal_is_handled_only_in_the_program(script):
    source = """
        import ctypes, itertools, operator, os, signal
        from dalang_worker import sandbox

        def just_after_a_signal(function, arguments):
            sent = map(ctypes.PyDLL(None)["raise"], [int(signal.SIGUSR1)])
            return itertools.starmap(function, itertools.compress(arguments, map(operator.not_, sent)))

        sandbox.starmap = just_after_a_signal
        signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"handled"))
        sandbox.run(lambda: [1], 1)
    """
    assert output_of(script(source)) == "handled"


def test_a_change_while_the_job_runs_is_no_difference(s, shop):
    results = []
    for result in s.from_iterable(range(1, 30)).map(shop.rated):
        shop.RATE += 1
        results.append(result)
    assert results == list(range(1, 30))


def test_a_class_of_the_script_that_changes_after_its_function_is_passed(script):
    source = """
        import dalang

        class Item:
            rate = 1

        s = dalang.Session()
        made_there = s.from_iterable([0]).map(lambda _: Item()).map(lambda item: item.rate)
        Item.rate = 2
        print(made_there.collect())
    """
    assert output_of(script(source)) == "[1]\n"


def test_what_counts_as_another_result():
    import numpy
    import pandas

    single = numpy.float32(0.1)
    alike = [
        (0.1 + 0.2, 0.3),
        (float("nan"), float("nan")),
        (single, numpy.nextafter(single, 1)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (object(), object()),
        ("<Shop object at 0x7f10>", "<Shop object at 0x7f20>"),
        ("<SHOP OBJECT AT 0X7F10>", "<SHOP OBJECT AT 0X7F20>"),
    ]
    unlike = [
        (1, 1.0),
        (1e6, 1e6 + 1),
        ([1], [1, 2]),
        ({"a"}, {"b"}),
        ({"a": [0.33]}, {"a": [0.3333]}),
        (numpy.array([1, 2]), numpy.array([1, 3])),
        (pandas.DataFrame({"a": [1]}), pandas.DataFrame({"a": [2]})),
    ]
    assert [pair for pair in alike if likeness.differ(*pair)] == []
    assert all(likeness.differ(*pair) for pair in unlike)
