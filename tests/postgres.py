"""A throwaway PostgreSQL server, for the tests and the benchmarks."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path


def find_programs():
    """The folder of the server programs, which Debian keeps off the path."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))[::-1]]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, programs, within=None):
        self.programs = programs
        self.port = free_port()
        self.folder = tempfile.mkdtemp(prefix="blackboard-postgres-", dir=within)
        # The server refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", f"{self.folder}/log")

    def stop(self):
        """As in a crash."""
        if os.path.exists(f"{self.folder}/data/postmaster.pid"):
            self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        name = f"board_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """As good as a new database to a board, and much quicker to make."""
        name = f"board_{uuid.uuid4().hex}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", f"{self.folder}/data", *arguments]
        done = subprocess.run(
            command, user=self.user, cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
