"""python -m tests.formats.make

Writes a board and a bundle in the present storage format, with what they show. Run it once for each
new format. The folders of released formats never change.
"""

import json
import os
import random
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from unittest import mock

from blackboard import Artifact, BlackboardError, Budget, Team, role
from blackboard.audit import bundle
from blackboard.engine.ledger import rechained
from blackboard.store.tables import REVISION
from tests import audited, servers, test_children, test_sleeping
from tests.simulation import Simulation
from tests.teams import Brief, Final

_RANDOM_RUNS = 600
_LONGEST = 60  # steps


def shown(board):
    """What must stay the same in every later release."""

    def of_version(version):
        verdicts = [[v.judge, v.decision, v.reason, v.lapsed] for v in version.verdicts]
        return [version.author, version.status, version.stale, version.sha256, verdicts]

    def of_run(run):
        return {
            "status": run.status,
            "subject": run.subject,
            "calls": [[call.prompt, call.reply] for job in run.jobs() for call in job.calls],
            "money": run.cost().total.money,
            "inbox": sorted([item.kind, item.subject, item.gate] for item in run.inbox()),
            "versions": {version.ref: of_version(version) for version in run.versions()},
        }

    runs = {run.id: of_run(run) for run in board.runs()}
    return {"runs": runs, "rates": board.rates(), "money": board.group("week").budget().spent.money}


class _RandomRuns:
    """Of many, those that add a kind of event or of wait. They pin the wake rules down."""

    def __init__(self):
        self.ledgers, self._contents, seen = {}, {}, set()
        for seed in range(_RANDOM_RUNS):
            simulation = Simulation(rng := random.Random(seed), lambda *_: None, sleeps=False)
            for _ in range(rng.randrange(_LONGEST)):
                simulation.edit() if rng.random() < 0.25 else simulation.step()
                simulation.commit()
            has = {*+simulation.seen, *(f"waits: {row.kind}" for row in simulation.rows.values())}
            if has - seen:
                seen |= has
                self.ledgers[f"{seed:016x}"] = rechained(f"{seed:016x}", simulation.entries)
                self._contents |= simulation.contents

    def entries(self, run_id):
        return self.ledgers[run_id]

    def contents(self, hashes):
        return {sha256: self._contents[sha256] for sha256 in hashes}


class _Newer(Artifact, name="brief"):
    subject: str


def _team(name, *inputs):
    def writer(**_):
        raise BlackboardError("It cannot be done.")

    return Team(name, [role(writer, inputs=inputs, output=Final)], goal=Final)


def _fill(board, folder):
    audited.fill(board)
    board.run(_team("spent", Brief), Brief(topic="阳台"), budget=Budget(jobs=0))
    board.run(_team("secretive", servers.Secret), servers.Secret(text="Hush."))
    given_up = board.run(_team("failing", Brief), Brief(topic="x"))
    for action in given_up.pause, given_up.resume, given_up.cancel:
        action(reason="So it was decided.")
    board.start(_team("deployed", Brief), Brief(topic="x"))
    board.work(_team("deployed", _Newer))
    board.run(servers.team, servers.Brief(topic="launch")).answer("q1", True)
    board.work(servers.team)
    tree = test_children.Desk().gathering(approve_by="lead")
    parent = board.run(tree, test_children.topics("ash", "birch", "cedar"))
    parent.children()[0].approve("piece@1", by="lead")
    parent.update(test_children.topics("ash", "birch"))
    board.work(tree)
    parent.pause()
    board.run(test_sleeping.team, test_sleeping.Order())
    board.schedule("weekly", test_sleeping.team, test_sleeping.Order(), cron="0 9 * * 1")
    with (path := Path(folder, "random.zip")).open("wb") as file:
        bundle.write(runs := _RandomRuns(), runs.ledgers, file)
    board.import_bundle(path)


@mock.patch.dict(os.environ, LOGNAME="operator")
@mock.patch("socket.gethostname", lambda: "host")
def main():
    (target := Path(__file__).with_name(REVISION)).mkdir()
    with tempfile.TemporaryDirectory() as folder:
        with audited.opened(path := Path(folder, "board.db")) as board:
            _fill(board, folder)
            board.export(target / "bundle.zip")
            board.tokens.add("lead", may_act=True)
            facts = shown(board) | {"seals": list(map(asdict, board.seal()))}
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM INTO ?", [str(target / "board.sqlite")])
    (target / "shown.json").write_text(json.dumps(facts, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
