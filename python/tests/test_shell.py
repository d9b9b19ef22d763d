"""The shell, in a pseudo-terminal whose screen pyte emulates."""

import fcntl
import json
import os
import re
import select
import signal
import sqlite3
import struct
import subprocess
import sys
import termios
import time
from contextlib import closing, suppress

import pyte
import pytest

from dalang._engine import binary

UP, DOWN, LEFT, HOME, CTRL_C, CTRL_D, CTRL_R, CTRL_U, CLEAR = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[H", *"\3\4\x12\x15\f"
ENDLESS = "SELECT sum(i % 7) FROM range(1000000000000) t(i);"

# A session's leader gets the first terminal that it opens, and with that the signal of Ctrl-C.
ON_TERMINAL = "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, folder, arguments, width, height):
        self.master, self.slave = os.openpty()
        self.screen = pyte.Screen(width, height)
        self.stream, self.received = pyte.ByteStream(self.screen), b""
        self.resize(width, height)
        command = [sys.executable, "-S", "-c", ON_TERMINAL, binary(), *arguments, f"--set=dalang.state={folder}/state"]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        self.process = subprocess.Popen(command, cwd=folder, start_new_session=True, **streams)

    def resize(self, width, height):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))
        self.screen.resize(height, width)

    @property
    def lines(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip().split("\n")

    def until(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, "\n".join(self.lines)
            if select.select([self.master], [], [], 0.05)[0]:
                output = os.read(self.master, 65536)
                self.received += output
                self.stream.feed(output)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def shows(self, keys, *last_lines):
        self.send(keys)
        self.until(lambda: tuple(self.lines[-len(last_lines) :]) == last_lines)

    def finish(self, keys):
        """Send keys that end the editing, and wait for the next prompt, at which pastes are marked again."""
        prompts = self.received.count(b"\x1b[?2004h")
        self.send(keys)
        self.until(lambda: self.received.count(b"\x1b[?2004h") > prompts and self.lines[-1] == "dalang>")

    def run(self, text):
        """Type on an empty screen, and return the lines of the answer."""
        self.shows(CLEAR, "dalang>")
        self.finish(text.replace("\n", "\r") + "\r")
        return [line for line in self.lines if not line.startswith(("dalang>", "   ...>"))]

    def status(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def is_cooked(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ICANON)


@pytest.fixture
def start(tmp_path):
    (tmp_path / "orders.csv").write_text("Order Date,city,amount\n2026-01-02,東京,3\n2026-01-03,Solo,40\n")
    started = []

    def start(*arguments, width=80, height=24, prompts=True):
        started.append(t := Terminal(tmp_path, arguments, width, height))
        if prompts:
            t.finish("")
            t.run(".timer off")
        return t

    yield start
    for t in started:
        t.process.kill()
        t.process.wait()
        for descriptor in t.master, t.slave:
            with suppress(OSError):
                os.close(descriptor)


def test_a_first_session(start):
    t = start()
    assert t.run("CREATE VIEW big AS\nFROM 'orders.csv' -- all;\nWHERE city <> ';\n.quit';") == []
    assert t.run("FROM big;") == [
        "Order Date │ city │ amount",
        "date       │ text │ bigint",
        "───────────┼──────┼───────",
        "2026-01-02 │ 東京 │      3",
        "2026-01-03 │ Solo │     40",
        "(2 rows)",
    ]
    error = t.run("SELECT '東京',\n '東京', amont FROM big;")
    assert error[0].startswith('error: line 2, column 8: there is no column "amont"')
    assert error[-2:] == ["         '東京', amont FROM big;", "                 ^"]
    assert "nowhere.csv" in t.run("CREATE OR REPLACE VIEW big AS FROM 'nowhere.csv';")[0]
    assert "exists" in t.run("CREATE VIEW big AS SELECT 1;")[0]
    summary = [line.split() for line in t.run("SUMMARIZE big;") if line.startswith("amount")]
    assert [cell for panel in summary for cell in panel[2::2]] == [
        *["bigint", "3", "40", "2", "21.5", "26.16295090390226", "12.25", "21.5", "30.75", "2", "0.00", "0"],
    ]
    assert t.run("EXPLAIN FROM big;")[0].startswith("job on ")
    assert "the shell reads its statements from there" in "".join(t.run("FROM csv('-');"))
    t.run(".timer on")
    assert re.fullmatch(r"\(0 rows, \d+\.\d{3} s\)", t.run("FROM big LIMIT 0;")[-1])
    t.send(CTRL_D)
    assert t.status() == 0 and t.is_cooked()


def test_a_table_fits_the_window(start):
    t = start(width=40, height=12)
    assert t.run("FROM range(1000000) t(i);") == [
        *["     i", "bigint", "──────", "     0", "     1", "     2", "     …", "999998", "999999"],
        "(5 of 1,000,000 rows)",
    ]
    assert t.run("SELECT repeat('東', 9999) a, 1 b;")[-2] == "東" * 15 + "…" + " │      1"
    assert t.run("SELECT '4.0515815530123e-07' a, 1234567890123456789012345 b;")[-2].startswith("4.05158…e-07 │")
    t.resize(60, 30)
    columns = ", ".join(f"{10**12 + i} c{i}" for i in range(9))
    assert t.run(f"SELECT {columns};")[-2:] == [
        "1000000000000 │ 1000000000001 │ … │ 1000000000008",
        "(1 row, 3 of 9 columns)",
    ]
    t.run(".maxrows all")
    assert t.run("FROM range(100);")[-12:] == [f"{i:6}" for i in range(89, 100)] + ["(100 rows)"]
    assert t.run("VALUES (NULL), ('NULL'), ('');")[3:] == ["NULL", "'NULL'", "", "(3 rows)"]


def test_data_cannot_steer_the_terminal(start, tmp_path):
    attack = "\x1b]0;title\x07\x9b2J\r\u202e"
    (tmp_path / "odd.jsonl").write_text(json.dumps({attack: attack}))
    (tmp_path / f"z{attack}.csv").touch()
    t = start(width=120)
    shown = r"\x1b]0;title\a\u009b2J\r\u202e"
    assert t.run("FROM 'odd.jsonl';")[3] == shown
    for mode in "line", "csv", "json", "jsonl":
        t.run(f".mode {mode}")
        assert "title" in "".join(t.run("FROM 'odd.jsonl';"))
    for text in "SELECT a::int FROM 'odd.jsonl' t(a);", ".schema 'odd.jsonl'", "EXPLAIN FROM 'odd.jsonl';":
        t.run(text)
    t.shows("FROM 'z\t", f"dalang> FROM 'z{shown}.csv'")
    assert not re.search("\x1b]|\x07|\x9b|\u202e", t.received.decode())


def test_ctrl_c_cancels_only_the_query(start, tmp_path):
    t = start()
    t.run("CREATE VIEW one AS SELECT 1 AS a;")
    t.send(f"{ENDLESS} COPY one TO 'later.csv';\rCOPY one TO 'ahead.csv';\r")
    t.until(lambda: re.match(r"\d+s on ", t.lines[-1]))
    t.finish(CTRL_C)
    assert "cancelled" in t.lines and not any(re.search(r"\d+s on ", line) for line in t.lines)
    t.shows("SELECT 'never\rclosed" + CTRL_C, "   ...> closed^C", "dalang>")
    assert t.run("FROM one;")[-2:] == ["     1", "(1 row)"]
    assert not (tmp_path / "later.csv").exists() and not (tmp_path / "ahead.csv").exists()
    t.process.send_signal(signal.SIGTERM)
    assert t.status() == 0 and t.is_cooked()


def test_ctrl_c_that_comes_with_enter_stops_a_write(start, tmp_path):
    t = start()
    t.shows("COPY (SELECT 1) TO 'a.csv';\rSELECT" + CTRL_C, "dalang> COPY (SELECT 1) TO 'a.csv';^C", "dalang>")
    assert not (tmp_path / "a.csv").exists()


def test_times_and_summarized_numbers_are_not_cut(start):
    t = start(height=40)
    texts = ", ".join(f"repeat('x', 99) c{i}" for i in range(4))
    assert t.run(f"SELECT TIME '12:34:56.123456' t, {texts};")[-2].startswith("12:34:56.123456 │")
    shown = "".join(t.run(f"SUMMARIZE SELECT TIMESTAMP '2020-01-02 03:04:05.678901' a, {10**30 + 1} b;"))
    assert shown.count("2020-01-02 03:04:05.678901") == shown.count(str(10**30 + 1)) == 5


def test_save_loses_nobodys_work(start, tmp_path):
    saved, first, second = tmp_path / "v.sql", start(width=120), start(width=120)
    assert first.run("CREATE VIEW a AS SELECT 1; CREATE VIEW gone AS SELECT 2;") == first.run(".save v.sql") == []
    second.run("CREATE VIEW b AS SELECT 3;")
    assert "line 3 of v.sql is no view of this shell" in second.run(".save v.sql")[0]
    saved.chmod(0o644)
    assert second.run(".read v.sql") == second.run("DROP VIEW gone;") == second.run(".save v.sql") == []
    assert re.findall(r"VIEW (\w+)", saved.read_text()) == ["a", "b"] and saved.stat().st_mode & 0o077 == 0
    saved.write_text(by_hand := saved.read_text() + "COPY a TO 'a.csv';\n")
    assert "line 6 of v.sql" in second.run(".save v.sql")[0] and saved.read_text() == by_hand
    os.mkfifo(tmp_path / "pipe")
    assert second.run(".save pipe") == second.run(".read pipe") == ["error: pipe is not a regular file"]


def test_scripts_as_other_systems_save_them(start, tmp_path):
    t = start()
    (tmp_path / "wide.sql").write_text(".mode csv\r\nSELECT '東京' AS a;\r\n", encoding="utf-16")
    assert t.run(".read wide.sql") == ["a", "東京"]
    (tmp_path / "cr.sql").write_bytes(b"SELECT count(*) AS n FROM range(5) t(i) -- few\rWHERE i < 2;\r")
    assert t.run(".read cr.sql") == ["n", "2"]


def test_editing(start):
    t = start(width=20, height=6)
    t.shows(CLEAR + "SELECT 'ab東京東京'", "dalang> SELECT 'ab東", "京東京'")
    t.shows(LEFT * 2 + "\x7f" + HOME + " ", "dalang>  SELECT 'ab", "東京京'")
    t.until(lambda: (t.screen.cursor.y, t.screen.cursor.x) == (0, 9))
    t.shows("\x05\r" + "-- a\r" * 8 + "AS b;", *["   ...> -- a"] * 5, "   ...> AS b;")
    t.shows(UP * 9, "dalang>  SELECT 'ab", "東京京'", *["   ...> -- a"] * 4)
    t.finish("\r")
    assert t.lines[-6:-1] == ["b", "text", "────────", "ab東京京", "(1 row)"]


@pytest.mark.parametrize("marks", [("\x1b[200~", "\x1b[201~\r"), ("", "")], ids=["bracketed", "bare"])
def test_a_pasted_script(start, tmp_path, marks):
    t = start()
    script = "-- it's\r\nCREATE VIEW v AS\r\n\tSELECT\t'a\tb;\r\n' AS su\t;\r\n.mode jsonl\r\nFROM v; FROM v;\r\n"
    t.send(script.join(marks))
    t.until(lambda: t.lines.count(r'{"su":"a\tb;\n"}') == 2)


def test_history_lasts_and_has_no_secrets(start, tmp_path):
    first, second = start(), start()
    first.run("SELECT 41\n+ 1;")
    second.run("SELECT 'other';")
    first.run("SELECT 'https://ann:sesame@host/';")
    first.shows(UP, "dalang> SELECT 'https://ann:sesame@host/';")
    (stored,) = (tmp_path / "state").glob("shell-*")
    assert "sesame" not in stored.read_text() and stored.stat().st_mode & 0o077 == 0
    t = start()
    t.shows(UP * 2, "dalang> SELECT 'other';")
    t.shows(UP, "dalang> SELECT 41", "   ...> + 1;")
    t.shows(DOWN * 3, "dalang>")
    t.shows(CTRL_R + "t 4", "(search: t 4) SELECT 41", "   ...> + 1;")
    t.finish("\r")
    assert t.lines[-3] == "    42"


@pytest.fixture
def with_shop(start, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("CREATE TABLE customers (id integer, name text); CREATE TABLE cities (zip text)")
    return start("sql", "--db", "shop=sqlite:shop.db")


def test_completion(with_shop, tmp_path):
    t = with_shop
    (tmp_path / "year's").mkdir()
    t.run("CREATE VIEW recent AS FROM 'orders.csv';")
    for typed, completed in {
        "SUMM|": "SUMMARIZE",
        "from rec|": "from recent",
        "FROM sh|": "FROM shop.",
        "FROM shop.cu|": "FROM shop.customers",
        "FROM 'or|": "FROM 'orders.csv'",
        "FROM csv('y|')": "FROM csv('year''s/')",
        "SELECT am| FROM 'orders.csv'": "SELECT amount FROM 'orders.csv'",
        "FROM recent SELECT ord|": 'FROM recent SELECT "Order Date"',
        "SELECT c.n| FROM recent, shop.customers c": "SELECT c.name FROM recent, shop.customers c",
        "WITH w AS (SELECT 1 AS xyz) FROM w WHERE x|": "WITH w AS (SELECT 1 AS xyz) FROM w WHERE xyz",
        "SELECT approx_c|": "SELECT approx_count_distinct(",
        "FROM recent QUALI|": "FROM recent QUALIFY",
        ".ta|": ".tables",
        ".read ord|": ".read orders.csv",
    }.items():
        before, after = typed.split("|")
        t.shows(before + after + LEFT * len(after) + "\t", "dalang> " + completed)
        t.shows("\x05" + CTRL_U, "dalang>")
    t.shows("FROM shop.c\t", "cities     customers", "dalang> FROM shop.c")


def test_dot_commands(with_shop, start, tmp_path):
    t = with_shop
    t.run("CREATE VIEW z AS FROM 'orders.csv'; CREATE VIEW a AS SELECT max(amount) AS most FROM z;")
    assert t.run(".tables")[0].split() == ["a", "shop.cities", "shop.customers", "z"]
    assert t.run(".schema shop.customers") == ["shop.customers", "  id    bigint", "  name  text"]
    assert "  CREATE OR REPLACE VIEW z AS FROM 'orders.csv';" in t.run(".schema")
    assert t.run("INSERT INTO shop.cities VALUES ('57100');") == []
    assert t.run(".mode xml") == ["error: write .mode table|line|csv|json|jsonl"]
    assert "no command" in t.run(".open x")[0] and any(".maxrows" in line for line in t.run("help"))
    assert "was not written by .save" in t.run(".save orders.csv")[0]
    assert t.run(".save views.sql") == t.run(".save views.sql") == []
    t.send(".quit\r")
    assert t.status() == 0

    t = start("--db", "shop=sqlite:shop.db")
    script = "\ufeff.read views.sql\r\n.mode line\r\nFROM a, shop.cities;\r\nSELECT 1 / 0;\r\nFROM a"
    (tmp_path / "my script.sql").write_bytes(script.encode())
    shown = t.run(".read 'my script.sql'")
    assert shown[:4] == ["most = 40", " zip = 57100", "", "(1 row)"] and shown[4].startswith("error: my script.sql: ")
    assert shown[-1] == "The script stopped at the statement in line 4. Those before it have been done."
    (tmp_path / "loop.sql").write_text(".read loop.sql")
    assert "more than 10 deep" in "".join(t.run(".read loop.sql"))


def test_it_needs_a_terminal_and_no_target(start):
    def without_terminal(*arguments):
        return subprocess.run([binary(), *arguments], input="SELECT 1;", capture_output=True, text=True)

    assert without_terminal().returncode == 0 and "Available Commands" in without_terminal().stdout
    assert without_terminal("sql").returncode == 2 and "takes one query" in without_terminal("sql").stderr
    t = start("sql", "--out", "a.csv", prompts=False)
    t.until(lambda: "--out needs a query" in t.lines[0])
    assert t.status() == 2
