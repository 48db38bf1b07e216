"""python -m benchmarks [WORKLOAD...]

Every measurement has a new process and a new database, and the contenders take turns. The first
round tries each way of using a peer; the later ones repeat its best. Figures are medians.
"""

import multiprocessing
import os
import statistics
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import click

from benchmarks.measure import PEERS, measure, ways
from tests import postgres

_ALL = ("blackboard", *PEERS)
# The size of each, and who takes part. The first is compared with the others.
WORKLOADS = {
    "many_runs": (1000, _ALL),
    "processes": (3000, ("blackboard",)),
    "one_by_one": (300, _ALL),
    "fan_out": (1000, _ALL),
    "long_run": (1000, _ALL),
    "hand_off": (100, _ALL),
    "children": (1000, ("blackboard", "dbos")),
    "import": (1, _ALL),
    "asking": (1000, ("blackboard", "openai", "langgraph", "dbos")),
    "streaming": (100, ("blackboard", "openai")),
    "waiting": (10_000, ("inbox",)),
    "sleeping": (100_000, ("timers",)),
    "auditing": (1_000_000, ("audit",)),
    "big_board": (100_000, ("full", "empty")),
    "week": (50, ("from_library", "from_folder")),
    "libraries": (20_000, ("small", "large")),
    "finding": (1_000_000, ("find",)),
    "pages": (100_000, ("pages",)),
}
_ONLY_ON = {"hand_off": "postgresql", "import": "sqlite", "streaming": "sqlite"}


def _apart(*arguments) -> dict:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def _merit(figures: dict) -> float:
    """More is better."""
    name, value = next(iter(figures.items()))
    return value if name == "steps/s" else 1 / value


def _compare(workload, database, new_url, size, contenders, repeats) -> None:
    entries = [(each, way) for each in contenders for way in ways(workload, each, database)]
    results = defaultdict(list)
    for _ in range(repeats):
        for entry in entries:
            results[entry].append(_apart(workload, *entry, database, new_url(), size))
        ranked = sorted(entries, key=lambda entry: _merit(results[entry][0]))
        best = dict(ranked)
        entries = [(each, way) for each, way in entries if each not in PEERS or best[each] == way]
    medians = {
        entry: {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
        for entry in entries
        for rounds in [results[entry]]
    }
    click.echo(f"\n{workload}, {size:,}, on {database}")
    ours = [_merit(figures) for (name, _), figures in medians.items() if name == contenders[0]]
    for (contender, way), figures in medians.items():
        firsts = [next(iter(each.values())) for each in results[contender, way]]
        shown = [f"{value:,.{0 if value > 99 else 2}f} {name}" for name, value in figures.items()]
        shown[0] += f" ({min(firsts):.4g} to {max(firsts):.4g})"
        ratios = ", ".join(f"{each / _merit(figures):.2f}x" for each in ours)
        ratio = "" if contender == contenders[0] else f"  -> {ratios}"
        click.echo(f"  {f'{contender} {way}':24}{', '.join(shown)}{ratio}")


@click.command(help=__doc__)
@click.argument("workloads", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--repeats", default=3, show_default=True)
@click.option("--scale", default=1.0, show_default=True, help="Multiplies each workload's size.")
@click.option("--peer", "peers", multiple=True, type=click.Choice([*PEERS, "none"]), default=PEERS)
def main(workloads, repeats, scale, peers):
    os.environ.update(BURR_TELEMETRY_ENABLED="false", LANGSMITH_TRACING="false", DO_NOT_TRACK="1")
    programs = postgres.find_programs()
    if programs is None:
        raise click.ClickException("PostgreSQL's server programs are not installed.")
    with tempfile.TemporaryDirectory() as folder, postgres.Server(programs) as server:
        databases = {
            "sqlite": lambda: f"{folder}/{os.urandom(4).hex()}.db",
            "postgresql": server.new_database,
        }
        for workload in workloads or WORKLOADS:
            size, contenders = WORKLOADS[workload]
            contenders = [each for each in contenders if each in peers or each not in PEERS]
            for database, new_url in databases.items():
                if _ONLY_ON.get(workload, database) == database:
                    _compare(workload, database, new_url, round(size * scale), contenders, repeats)


if __name__ == "__main__":
    main()
