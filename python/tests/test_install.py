"""Installs dalang outside the checkout by the README's own commands, and runs a job each time. Run make dist first."""

import importlib.metadata
import os
import platform
import re
import shlex
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import output_of
from test_docs import ROOT, blocks

README = (ROOT / "README.md").read_text("utf-8")
VERSION = importlib.metadata.version("dalang")
QUERY = """dalang sql "SELECT city, sum(amount) AS total FROM 'sales.csv' GROUP BY city ORDER BY city\""""
TOTALS = f"dalang version {VERSION}\ncity,total\nbogor,2\nsolo,5\n"


def follow(way: str, then: str, folder: Path, clone: Path = ROOT, **variables: str) -> str:
    """Runs the README's block that has those words, and returns what a further script prints."""
    [commands] = [code for place, code in blocks("sh").items() if place.startswith("README") and way in code]
    (folder / "words.txt").write_text("b a B\n")
    (folder / "sales.csv").write_text("city,amount\nsolo,1\nbogor,2\nsolo,4\n")
    script = f"{{\n{commands.replace('/path/to/clone', str(clone))}}} >&2\n{then}"
    ours = ("DALANG_", "GOTOOLCHAIN", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | variables
    return output_of(["bash", "-e", "-c", script], cwd=folder, env=environment)


@pytest.fixture(scope="module")
def clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A repository whose only commit is the tree as it is now. The same tree gives the same commit."""
    folder = tmp_path_factory.mktemp("clone")
    identity = {"NAME": "test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00Z"}
    environment = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    environment |= {"PATH": os.environ["PATH"]}
    output_of(["git", "init", folder], env=environment)
    for step in (["add", "--all"], ["commit", "--message", "Test"]):
        output_of(["git", "--git-dir", folder / ".git", "--work-tree", ROOT, *step], cwd=ROOT, env=environment)
    return folder


def quick_build() -> dict[str, str]:
    """Go compiles our packages anew in another folder. Unoptimized, and with few collections, that is much quicker."""
    flags = output_of(["go", "env", "GOFLAGS"]).strip()
    unoptimized = "'-gcflags=github.com/dalang/dalang/...=-N -l -dwarf=false'"
    return {"GOFLAGS": f"{flags} {unoptimized}", "GOGC": "800", "GOMEMLIMIT": "3GiB"}


def new_module(folder: Path) -> None:
    [program] = [code for place, code in blocks("go").items() if place.startswith("guide") and "package main" in code]
    (folder / "main.go").write_text(program)
    output_of(["go", "mod", "init", "example.com/count"], cwd=folder)


def test_the_library_from_a_folder(tmp_path: Path) -> None:
    new_module(tmp_path)
    assert follow("-replace", "go run . words.txt", tmp_path) == "[{b 2} {a 1}]\n"


def test_the_library_from_a_git_url(tmp_path: Path, clone: Path) -> None:
    new_module(tmp_path)
    git = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "GIT_ALLOW_PROTOCOL": "file"}
    assert follow("go get", "go run . words.txt", tmp_path, clone, **git, **quick_build()) == "[{b 2} {a 1}]\n"
    assert output_of(["git", "rev-parse", "HEAD"], cwd=clone)[:12] in (tmp_path / "go.mod").read_text()


def new_environment(folder: Path) -> str:
    """Returns a PATH with a new venv first. To save time it borrows pip, and the dependencies that test_wheel installs."""
    output_of([sys.executable, "-m", "venv", "--without-pip", folder / "env"])
    [packages] = folder.glob("env/lib/*/site-packages")
    for name in ("cloudpickle", "pip", "pyarrow"):
        for path in Path(importlib.metadata.distribution(name).locate_file("")).glob(name + "*"):
            (packages / path.name).symlink_to(path)
    (folder / "env/bin/pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
    (folder / "env/bin/pip").chmod(0o755)
    return f"{folder}/env/bin:{os.environ['PATH']}"


@pytest.mark.parametrize("way", ["git+file", ".whl"])
def test_the_python_package(way: str, tmp_path: Path, clone: Path) -> None:
    example = shlex.quote(str(ROOT / "examples/wordcount.py"))
    jobs = f"export PATH=$PWD/env/bin; dalang --version; {QUERY}; python {example} words.txt"
    source = clone if way == "git+file" else ROOT
    printed = follow(way, jobs, tmp_path, source, PATH=new_environment(tmp_path), **quick_build())
    assert printed == TOTALS + "      2 b\n      1 a\n"


def test_the_archive(tmp_path: Path) -> None:
    assert follow(".tar.gz", f"PATH=${{PATH%%:*}}; dalang --version; {QUERY}", tmp_path) == TOTALS
    name = "-".join(["dalang", VERSION, *output_of(["go", "env", "GOOS", "GOARCH"]).split()])
    with tarfile.open(ROOT / f"dist/{name}.tar.gz") as archive:
        assert {*archive.getnames()} == {name, f"{name}/dalang", f"{name}/LICENSE", f"{name}/README.md"}


def test_the_wheel_claims_no_other_system() -> None:
    """The engine links the builder's C and C++ libraries, so it cannot promise what manylinux means."""
    assert [path.name for path in ROOT.glob("dist/*.whl")] == [
        f"dalang-{VERSION}-py3-none-linux_{platform.machine()}.whl"
    ]


def test_the_demo() -> None:
    printed = output_of(["make", "demo"], cwd=ROOT)
    [engines] = re.findall(r"(?m)(?:^\w+ +ran .*\n)+", README)
    assert engines in printed
    assert "customer 40893   worth 5646, with 49 orders and none for 59 days\n" in printed
