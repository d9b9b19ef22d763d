"""A new server of PostgreSQL, for Ibis's suite and for the other tests."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running():
    """Yields the folder of its socket, which is the only way to it. The user postgres needs no password."""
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
            yield folder
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
