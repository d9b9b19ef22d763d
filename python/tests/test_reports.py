"""What a Python program is told of its jobs: time, progress and mistakes."""

import re
import time

import pytest

import dalang


def test_the_slowest_of_fused_functions_gets_the_blame(s):
    quick = s.from_iterable(range(40)).map(abs).named("quick")
    slow = quick.map(lambda n: time.sleep(0.02) or n)
    assert slow.filter(bool).named("quick too").count().first() == 39
    (stage,) = (operator for operator in s.last_report().fields["Operators"] if operator["Kind"] == "Python")
    assert (stage["Name"], stage["Line"], stage["Taken"]) == ("Python", slow._node.at, 40)
    shares = [note for note in stage["Notes"] if "%" in note]
    assert len(shares) == 3 and shares[0].endswith(f"of its functions' time in map at {slow._node.at}")


def test_progress_moves_while_a_function_gives_nothing(capfd):
    with dalang.Session(config={"dalang.progress": True, "dalang.parallelism": 1}) as s:
        rows = s.sql("SELECT i FROM range(200) t(i)")
        assert rows.filter(lambda _: time.sleep(0.01)).named("slow").collect() == []
    counts = {int(count) for count in re.findall(r"(\d+) rows? into slow", capfd.readouterr().err)}
    assert any(0 < count < 200 for count in counts)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.read_text("missing").first(), r"^read_text at test_reports.py:\d+: "),
        (lambda s: s.read_objects(__file__).collect(), "^read_objects at "),
        (lambda s: s.sql("SELECT 1 AS a").where("b").collect(), "^where at "),
        (lambda s: s.sql("SELECT 1 AS a").write(__file__, "csv"), "^write at .* use the mode overwrite or append"),
        (lambda s: s.sql("SELECT 1 AS a").write("t.csv", mode="append", key="a"), "mode upsert, and not for append"),
        (lambda s: s.sql("SELECT 1 AS a").union(s.sql("SELECT 'b'")).to_arrow(), "^to_arrow at .* union at .*; select"),
        (lambda s: s.sql("SELECT 1 AS a, 2 AS b").write("t.csv", partition_by="a"), "partition_by writes a folder"),
    ],
)
def test_a_message_has_the_words_of_python(s, mistake, message):
    with pytest.raises(dalang.JobError, match=message):
        mistake(s)


def test_a_row_is_asked_for_its_columns(s):
    row = s.sql("SELECT 7 AS id, 'name' AS kind, NULL AS gap").first()
    assert "id" in row and "name" not in row and None in row and 7 in row
    assert (row.get("id"), row.get("name"), row.get("name", 0)) == (7, None, 0)


def test_a_named_job_that_cannot_be_planned_says_why(s, tmp_path):
    with pytest.raises(dalang.JobError, match="the job has nothing to follow"):
        s.sql("SELECT 1 AS a").write(f"{tmp_path}/out/", "parquet", "append", incremental="copy")
