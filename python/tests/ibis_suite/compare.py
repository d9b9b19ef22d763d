"""Runs Ibis's backend suite on dalang and on PostgreSQL, and compares the outcomes. The arguments go to pytest.

It fails unless dalang passes 90% of what PostgreSQL does. Each test that dalang fails must also end in one of Ibis's
errors for what a backend lacks, or else explained.txt must say why its error is no wrong answer.
"""

import fnmatch
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ibis
import postgres_server

HERE = Path(__file__).parent
SUITE = Path(ibis.__file__).parent / "backends/tests"
LEAST_SHARE = 0.9
REFUSALS = ("OperationNotDefinedError", "UnsupportedBackendType", "UnsupportedOperationError")


def run(backend, folder, arguments, **variables):
    outcomes = Path(folder, f"{backend}.json")
    variables |= {"IBIS_SUITE_BACKEND": backend, "IBIS_SUITE_OUTCOMES": str(outcomes)}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", SUITE.parents[2], "-m", backend, SUITE]
    command += ["-p", "harness", "-p", "no:cacheprovider", "-qq", "--tb=no", "-rN", "-W", "ignore", "--assert=plain"]
    done = subprocess.run([*command, *arguments], env={**os.environ, **variables}, cwd=folder)
    if done.returncode not in (0, 1):
        sys.exit(f"pytest could not run the suite on {backend}")
    return json.loads(outcomes.read_text())


def is_explained(name, error):
    lines = (HERE / "explained.txt").read_text().splitlines()
    patterns = [line.strip().replace("[", "[[]") for line in lines if line.startswith("  ")]
    return any(fnmatch.fnmatchcase(f"{error} {name}", pattern) for pattern in patterns)


def passed(outcomes):
    return {name for name, found in outcomes.items() if found["outcome"] == "passed"}


def judge(ours, theirs):
    """Prints the comparison, and returns whether it is good enough."""
    errors = {name: found["error"] for name, found in ours.items() if found["outcome"] == "failed"}
    differing = {name: error for name, error in errors.items() if error not in REFUSALS}
    unexplained = [name for name, error in differing.items() if not is_explained(name, error)]
    for name in unexplained:
        print(f"UNEXPLAINED {errors[name]} {name}: {ours[name]['message']!r:.300}")
    both = len(passed(ours) & passed(theirs))
    share = both / len(passed(theirs))
    print(f"of {len(ours)} tests, dalang passes {len(passed(ours))} and PostgreSQL {len(passed(theirs))}")
    print(f"dalang passes {both} of PostgreSQL's, or {share:.1%}")
    print(f"it fails {len(errors)}: {len(errors) - len(differing)} by a refusal, and {len(unexplained)} unexplained")
    return share >= LEAST_SHARE and not unexplained


def main():
    if not Path(os.environ.get("DALANG_TEST_DATA", ""), "ibis/parquet").is_dir():
        print("skipped: $DALANG_TEST_DATA/ibis is not a copy of github.com/ibis-project/testing-data")
        return
    with tempfile.TemporaryDirectory() as folder:
        with postgres_server.running() as host:
            given = {"HOST": host, "PORT": "5432", "USER": "postgres", "DATABASE": "postgres"}
            variables = {f"IBIS_TEST_POSTGRES_{name}": value for name, value in given.items()}
            theirs = run("postgres", folder, sys.argv[1:], **variables)
        ours = run("dalang", folder, sys.argv[1:])
    sys.exit(not judge(ours, theirs))


if __name__ == "__main__":
    main()
