"""A function with functools.cache gives a worker what it gives the program, or the job fails and names it."""

import textwrap

import pytest
from conftest import answer, output_of

import dalang
from dalang import JobError

CACHED = """
    import dataclasses, enum, functools, pathlib, threading

    class Colour(enum.Enum):
        RED = 1
        BLUE = 2

    @dataclasses.dataclass(frozen=True)
    class City:
        name: str

        @functools.cache
        def settings(self):
            return {"rate": 1}

    class Shop:
        @staticmethod
        @functools.cache
        def static():
            return {"rate": 1}

        @classmethod
        @functools.lru_cache(4)
        def of_class(cls):
            return {"rate": 1}

        @functools.lru_cache
        def settings(self, year=0):
            return {"rate": 1}

        @property
        @functools.cache
        def prices(self):
            return {"rate": 1}

        class Till:
            @staticmethod
            @functools.cache
            def settings():
                return {"rate": 1}

    class Branch(Shop):
        def __init__(self):
            self.own = functools.cache(self.make)

        def make(self):
            return {"rate": 1}

    def logged(function):
        @functools.wraps(function)
        def call():
            return function()

        return call

    @logged
    @functools.cache
    def decorated():
        return {"rate": 1}

    def rate():
        return 1

    @functools.wraps(rate)
    @functools.cache
    def renamed(key):
        return {"rate": rate()}

    @functools.cache
    def of(key):
        return {"rate": 1}

    @functools.lru_cache(8, typed=True)
    def typed(key):
        return {"rate": 1}

    shop, twin, branch, SHOPS = Shop(), Shop(), Branch(), {"a": Shop(), "b": Shop()}
"""
CHANGED = """[
    Shop.static(), Shop.of_class(), Shop.Till.settings(), shop.settings(), shop.settings(year=2), shop.prices,
    SHOPS["b"].settings(), branch.own(), City("Solo").settings(), decorated(), of(Colour.RED), of(City("Solo")),
    of(pathlib.Path("a")), of(Shop), of(key=(1, Colour.RED)), typed(1), typed(key=1.0), renamed(1),
]"""
UNCHANGED = """[
    Branch.of_class(), twin.settings(), twin.prices, SHOPS["a"].settings(), of(Colour.BLUE),
    City("Bogor").settings(), typed(1.0), typed(key=1), renamed(2),
]"""
USES = f"""
def change(by):
    for i, result in enumerate({CHANGED}):
        result["rate"] = by + i

def read(_):
    return [result["rate"] for result in {CHANGED} + {UNCHANGED}]
"""


def test_changed_results_of_methods_and_for_any_arguments(anywhere, module):
    cached = module(textwrap.dedent(CACHED) + USES)
    assert answer(anywhere, cached.read) == [1] * 27
    for by in (10, 50):
        cached.change(by)
        assert answer(anywhere, cached.read) == [*range(by, by + 18), *[1] * 9]


def test_the_same_in_a_script(script):
    job = "change(10)\nimport dalang\nprint(dalang.Session().from_iterable([0]).map(read).collect()[0])"
    assert output_of(script(textwrap.dedent(CACHED) + USES + job)) == f"{[*range(10, 28), *[1] * 9]}\n"


def test_an_object_is_told_from_one_like_it(s, module):
    cached = module(CACHED)
    one, other = cached.Shop(), cached.Shop()
    planned = s.from_iterable([0]).map(lambda _: [one.settings()["rate"], other.settings()["rate"]])
    one.settings()
    assert answer(s, lambda shop: shop.settings()["rate"], one) == 1
    one.settings()["rate"] = 2
    assert planned.collect() == [[2, 1]]
    with pytest.raises(JobError, match=r"calls shop\d+\.Shop\.settings, .* the same Shop or only one like it"):
        answer(s, lambda shop: shop.settings()["rate"], one)


def test_many_results_and_large_ones(s, module):
    cached = module("""
        import functools

        @functools.cache
        def zeros(size, name=0):
            return bytearray(size)
    """)
    for name in range(3000):
        cached.zeros(1, name)
    cached.zeros(1, 2999)[0] = 5
    cached.zeros(2 << 20)[0] = 6
    assert answer(s, lambda _: [cached.zeros(1, 2999)[0], cached.zeros(2 << 20)[0]]) == [5, 6]
    cached.zeros.cache_clear()
    cached.zeros(33 << 20)
    assert answer(s, lambda _: cached.zeros(33 << 20)[0]) == 0
    cached.zeros(33 << 20)[0] = 7
    assert answer(s, lambda _: cached.zeros(1)[0]) == 0
    with pytest.raises(JobError, match=r"calls shop\d+\.zeros, .* more than 32 MiB"):
        answer(s, lambda _: cached.zeros(33 << 20)[0])


CLIENT = """
    import functools, sqlite3, threading, time

    class Client:
        def __init__(self):
            self.limit, self.lock, self.connection = 1, threading.Lock(), None
            self.words = {"groups": [set("abcdefgh"), {(letter, Client) for letter in "abcdefgh"}]}

        def ask(self, x):
            if self.connection is None:
                self.connection = sqlite3.connect(":memory:")
            return self.connection.execute("SELECT ?", [x * self.limit]).fetchone()[0]

    @functools.cache
    def client():
        return Client()

    @functools.cache
    def stamped(lock):
        return {"at": time.time_ns(), "lock": lock and threading.Lock()}

    @functools.cache
    def store():
        return sqlite3.connect(":memory:")

    store().execute("CREATE TABLE made_by_the_import AS SELECT 3")
"""


def test_a_result_that_cannot_be_sent_is_compared(s, module):
    made = module(CLIENT)

    def ask(x):
        try:
            return made.client().ask(x)
        except Exception:  # noqa: BLE001 - the job must fail all the same
            return None

    assert made.client().ask(10) == answer(s, ask) == answer(s, ask) == 10
    made.client().limit = 2
    with pytest.raises(JobError, match=r"calls shop\d+\.client, .* cannot be pickled"):
        answer(s, ask)
    made.client().limit = 1
    assert answer(s, ask) == 10


def test_a_result_that_cannot_be_sent_in_a_script(script):
    job = """
    import dalang
    s = dalang.Session()
    for limit in (1, 2):
        client().ask(1)
        client().limit = limit
        try:
            print(s.from_iterable([10]).map(lambda x: client().ask(x)).collect())
        except dalang.JobError as error:
            print("calls client, whose cached result" in str(error))
    """
    assert output_of(script(CLIENT + job)) == "[10]\nTrue\n"


def test_results_that_differ_each_time(s, module):
    made = module(CLIENT)
    assert made.stamped(False)["at"] == answer(s, lambda _: made.stamped(False)["at"])
    made.stamped(True)
    with pytest.raises(JobError, match=r"calls shop\d+\.stamped, .* cache_clear\(\)"):
        answer(s, lambda _: made.stamped(True)["at"])
    made.stamped.cache_clear()
    assert answer(s, lambda _: made.stamped(True)["lock"].locked()) is False


def test_a_large_model_is_made_once_by_each_worker(module):
    made = module("""
        import functools, numpy, pandas
        from sklearn.neighbors import KNeighborsClassifier

        @functools.cache
        def model():
            fitted = KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"])
            return {"weights": numpy.zeros(5 << 20), "model": fitted, "names": pandas.DataFrame({"a": ["x", "y"]})}
    """)

    def predict(x):
        return str(made.model()["model"].predict([[x]])[0]), made.model()["names"].loc[1, "a"]

    def use(x):
        return predict(x), made.model.cache_info().hits

    with dalang.Session(config={"dalang.parallelism": 1}) as s:
        assert predict(10) == ("high", "y")
        assert [answer(s, use), answer(s, use)] == [(("high", "y"), 1), (("high", "y"), 3)]
        made.model()["model"].n_neighbors = 2
        with pytest.raises(JobError, match=r"calls shop\d+\.model, "):
            answer(s, predict)


def test_a_connection_that_the_import_has_filled(module):
    made = module(CLIENT)
    with dalang.Session() as s:
        assert answer(s, lambda _: made.store().execute("SELECT * FROM made_by_the_import").fetchone()) == (3,)


def test_immutable_results_are_sent_even_if_they_are_stale(s, module):
    made = module("""
        import functools, uuid
        STEP = 1

        @functools.cache
        def run_id():
            return uuid.uuid4().hex

        @functools.lru_cache(10_000)
        def pair(n):
            return n * STEP, (str(n), None)

        @functools.cache
        def depth(n):
            return n and depth(n - 1) + STEP
    """)
    assert made.run_id() == answer(s, lambda _: made.run_id())
    data = s.from_iterable([400]).map(lambda n: (made.pair(n), made.depth(n)))
    for n in range(5000):
        made.pair(n)
    made.depth(10)
    made.STEP = 5
    assert data.collect() == [((400, ("400", None)), 10 + 390 * 5)]


def test_a_cached_method_forgets_an_earlier_job(s, module):
    made = module("""
        import functools
        RATE = 1

        class Tax:
            @staticmethod
            @functools.cache
            def rate():
                return RATE
    """)
    for rate in (2, 3, 1):
        made.RATE = rate
        assert answer(s, lambda _: made.Tax.rate()) == rate
