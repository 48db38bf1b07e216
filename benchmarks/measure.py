"""One measurement, in a process of its own."""

import asyncio
import importlib
import inspect
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psycopg

PEERS = ("burr", "langgraph", "dbos", "activegraph")
_OUR_OWN = ("waiting", "sleeping", "auditing", "big_board", "week", "libraries", "finding", "pages")


def ways(workload: str, contender: str, database: str) -> dict:
    """The ways in which a contender can do a workload, by name."""
    if workload in ("asking", "streaming"):
        return importlib.import_module("benchmarks.asking").ways(workload, contender)
    if workload in _OUR_OWN:
        return {"": getattr(importlib.import_module(f"benchmarks.{workload}"), contender)}
    return importlib.import_module(f"benchmarks.with_{contender}").ways(workload, database)


def peak_megabytes() -> float:
    # Not getrusage: its peak starts from the parent's.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def stored_megabytes(url: str) -> float:
    if "://" in url:
        with psycopg.connect(url) as connection:
            size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            return int(connection.execute(size).fetchone()[0]) / 1e6
    with closing(sqlite3.connect(url)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return Path(url).stat().st_size / 1e6


def measure(workload: str, contender: str, way: str, database: str, url: str, size: int) -> dict:
    """Figures by name. The first is the one that is compared."""
    task = ways(workload, contender, database)[way]
    if workload == "import":
        started = time.perf_counter()
        subprocess.run([sys.executable, *task], check=True, capture_output=True)
        return {"seconds": time.perf_counter() - started}
    if database == "sqlite" and contender in PEERS:
        with closing(sqlite3.connect(url)) as connection:  # `synchronous` is FULL by default
            connection.execute("PRAGMA journal_mode = WAL")
    figures = task(url, size)
    if inspect.iscoroutine(figures):
        figures = asyncio.run(figures)
    if workload == "long_run":
        return {"MB stored": stored_megabytes(url), **figures}
    return figures | {"peak MB": peak_megabytes()} if workload == "many_runs" else figures
