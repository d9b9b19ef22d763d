"""Runs Ibis's backend suite on dalang and on PostgreSQL, and compares the outcomes. The arguments go to pytest.

It fails unless dalang passes 90% of what PostgreSQL does. It also fails if a test finds another result than it expects,
unless explained.txt says why that is no wrong answer.
"""

import fnmatch
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import ibis

HERE = Path(__file__).parent
SUITE = Path(ibis.__file__).parent / "backends/tests"
LEAST_SHARE = 0.9
# The examples are downloaded, Ibis runs no TPC query on PostgreSQL, and the others use no backend.
LEFT_OUT = ["test_examples.py", "tpc", "sql", "signature"]


def run(backend, folder, arguments, **variables):
    outcomes = Path(folder, f"{backend}.json")
    variables |= {"IBIS_SUITE_BACKEND": backend, "IBIS_SUITE_OUTCOMES": str(outcomes)}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", SUITE.parents[2], "-m", backend, SUITE]
    command += ["-p", "harness", "-p", "no:cacheprovider", "-qq", "--tb=no", "-rN", "-W", "ignore", "--assert=plain"]
    command += [f"--ignore={SUITE / name}" for name in LEFT_OUT]
    done = subprocess.run([*command, *arguments], env={**os.environ, **variables}, cwd=folder)
    if done.returncode not in (0, 1):
        sys.exit(f"pytest could not run the suite on {backend}")
    return json.loads(outcomes.read_text())


@contextmanager
def postgres():
    """Yields the variables that lead to a new server, which has only a socket in a folder of its own."""
    programs = Path(os.environ["DALANG_TEST_POSTGRES"], "bin")
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        call("pg_ctl", "start", "-o", f"-c listen_addresses= -k {folder} -c fsync=off -c timezone=UTC")
        try:
            given = {"HOST": folder, "PORT": "5432", "USER": "postgres", "DATABASE": "postgres"}
            yield {f"IBIS_TEST_POSTGRES_{name}": value for name, value in given.items()}
        finally:
            call("pg_ctl", "stop", "--mode=immediate")


def is_explained(name):
    lines = (HERE / "explained.txt").read_text().splitlines()
    patterns = [line.strip().replace("[", "[[]") for line in lines if line.startswith("  ")]
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def passed(outcomes):
    return {name for name, found in outcomes.items() if found["outcome"] == "passed"}


def judge(ours, theirs):
    """Prints the comparison, and returns whether it is good enough."""
    for name in sorted(passed(theirs) - passed(ours)):
        found = ours.get(name, {"error": "not run", "message": ""})
        print(f"only PostgreSQL passes {name}: {found['error']}: {found['message']!r:.120}")
    differing = [name for name, found in ours.items() if found["error"] in ("AssertionError", "Failed")]
    wrong = [name for name in differing if not is_explained(name)]
    for name in wrong:
        print(f"WRONG {name}: {ours[name]['message']!r:.300}")
    both = len(passed(ours) & passed(theirs))
    share = both / len(passed(theirs))
    print(f"of {len(ours)} tests, dalang passes {len(passed(ours))} and PostgreSQL {len(passed(theirs))}")
    print(f"dalang passes {both} of PostgreSQL's, or {share:.1%}, and has {len(wrong)} wrong answers")
    return share >= LEAST_SHARE and not wrong


def main():
    if not Path(os.environ.get("DALANG_TEST_DATA", ""), "ibis/parquet").is_dir():
        print("skipped: $DALANG_TEST_DATA/ibis is not a copy of github.com/ibis-project/testing-data")
        return
    with tempfile.TemporaryDirectory() as folder:
        with postgres() as variables:
            theirs = run("postgres", folder, sys.argv[1:], **variables)
        ours = run("dalang", folder, sys.argv[1:])
    sys.exit(not judge(ours, theirs))


if __name__ == "__main__":
    main()
