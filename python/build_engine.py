"""The step of a wheel's build that compiles the engine into it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def _need(tool: str, what: str) -> None:
    if not shutil.which(tool):
        raise SystemExit(f"Building dalang from source needs {what}, and {tool} is not on PATH. Or install a wheel.")


class BuildEngine(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        _need("go", "Go (https://go.dev/dl)")
        for variable, default, what in (("CC", "gcc", "a C compiler"), ("CXX", "g++", "a C++ compiler")):
            _need(shlex.split(os.environ.get(variable) or default)[0], f"{what}, for DuckDB")
        self.scratch = tempfile.TemporaryDirectory()
        # An editable install reads the package where it is.
        binary = Path(Path(self.root, "python/dalang/bin") if version == "editable" else self.scratch.name, "dalang")
        toolchain = re.findall(r"(?m)^go (\S+)", Path(self.root, "go.mod").read_text("utf-8"))[0]
        # DuckDB's bindings export every symbol for extensions, of which the command loads none. The loader would read
        # that table at each start.
        link = "-s -w -extldflags=-Wl,--no-export-dynamic" if sys.platform == "linux" else "-s -w"
        command = ["go", "build", "-buildvcs=false", f"-ldflags={link}", "-o", str(binary), "./cmd/dalang"]
        environment = {**os.environ, "CGO_ENABLED": "1", "GOTOOLCHAIN": f"go{toolchain}"}
        subprocess.run(command, cwd=self.root, env=environment, check=True)
        if version != "editable":
            build_data["force_include"][str(binary)] = "dalang/bin/dalang"
        build_data.update(pure_python=False, tag="py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform()))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
