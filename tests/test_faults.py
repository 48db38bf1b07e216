"""Real processes, killed, frozen and cut off. Run with `pytest -m faults`.

After each fault, every run ends, every acknowledged write is there, every job has published once,
and no stored reply was paid for again: see `Scene.check`.
"""

import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from blackboard import Board, Budget, Team, role
from blackboard.engine.actions import jobs
from tests import faults, postgres
from tests.conftest import require
from tests.faults import LEASE, Scene, brief, team, until
from tests.teams import Brief, Final

KILLS = int(os.environ.get("BLACKBOARD_TEST_KILLS", "60"))

pytestmark = [pytest.mark.faults, pytest.mark.timeout(180 + KILLS)]


@pytest.fixture
def stage(server, tmp_path):
    with ExitStack() as stack:

        def stage(url):
            scene = Scene(url, server, tmp_path)
            stack.callback(scene.close)
            return scene

        yield stage


@pytest.fixture
def own_postgres(postgres_programs):
    with postgres.Server(postgres_programs) as server:
        yield server


def test_kill_9_at_random_moments(url, stage):
    scene, rng = stage(url), random.Random(0)
    living = [(start, start()) for start in (scene.worker,) * 3 + (scene.client,)]
    scene.wait_for_calls(1)
    for _ in range(KILLS):
        time.sleep(rng.random() * 0.3)
        start, victim = living.pop(rng.randrange(len(living)))
        assert victim.is_alive()
        scene.kill(victim)
        living.append((start, start()))
    scene.close()
    scene.worker()
    scene.wait_until_done()
    with Board(url) as board:
        for run in board.runs(status="failed"):  # by sheer bad luck
            failures = [blocker.message for blocker in run.why() if blocker.kind == "failed"]
            assert all("Its worker died" in each for each in failures), failures
            run.retry()
    scene.wait_until_done()
    seen = scene.check()
    print(dict(seen))
    assert seen["released"]
    assert seen["reused"]


def test_a_group_s_budget_holds_through_kills(url, stage):
    scene, rng, limit = stage(url), random.Random(0), 60
    scene.server.answer = lambda request: time.sleep(0.1) or faults.answer(request)
    with Board(url) as board:
        group = board.group("week")
        group.set_budget(Budget(calls=limit))
        runs = [board.start(team, brief(), group="week") for _ in range(30)]
        while group.budget().spent.calls < limit / 2:
            workers = [scene.worker(), scene.worker()]
            scene.wait_for_calls(rng.randint(2, 8))
            for worker in workers:
                scene.kill(worker)
        scene.worker()
        scene.wait_until_done()
        calls = [call for run in runs for job in run.jobs() for call in job.calls]
        assert len(scene.server.requests) <= len(calls) == limit == group.budget().spent.calls
        assert "lost" in {call.end for call in calls}
        assert group.budget().spent.tokens == sum(run.budget().spent.tokens for run in runs)
        group.set_budget(Budget(calls=1000))
        scene.wait_until_done()
        assert {run.status for run in runs} == {"done"}


def test_a_worker_frozen_past_its_lease_publishes_nothing_when_it_wakes(url, stage):
    scene = stage(url)
    with Board(url) as board:
        run = board.start(team, brief(seconds=1.5))
        sleeper = scene.worker(until_idle=True)
        until(lambda: any(job.key == "a" and job.calls for job in run.jobs()))
        with board._runtime.database.transaction([run.id]):  # so that it holds no lock itself
            os.kill(sleeper.pid, signal.SIGSTOP)
            until(lambda: is_frozen(sleeper))
        scene.worker()
        until(lambda: run.read("section", "a"))
        os.kill(sleeper.pid, signal.SIGCONT)
        sleeper.join()
    seen = scene.check()
    assert (sleeper.exitcode, seen["released"] > 0, seen["reused"] > 0) == (0, True, True)


def is_frozen(process):
    return Path(f"/proc/{process.pid}/stat").read_text().split()[2] == "T"


def test_freezing_at_random_moments(url, stage):
    scene, rng = stage(url), random.Random(0)
    workers, client = [scene.worker() for _ in range(3)], scene.client()
    for victim in workers:
        scene.wait_for_calls(rng.randint(5, 20))
        os.kill(victim.pid, signal.SIGSTOP)
        time.sleep(2 * LEASE)
        os.kill(victim.pid, signal.SIGCONT)
    scene.kill(client)
    scene.wait_until_done()
    scene.check()
    assert all(worker.is_alive() for worker in workers)


def freeze_holding_a_lock(url, run_id):
    database = Board(url)._runtime.database
    database.stall_limit = LEASE
    with database.transaction([run_id]):
        os.kill(os.getpid(), signal.SIGSTOP)


def test_postgres_frees_the_locks_of_a_frozen_process(postgres_server, stage):
    scene = stage(postgres_server.new_schema())
    with Board(scene.url) as board:
        frozen = scene.spawn(freeze_holding_a_lock, board.start(team, brief()).id)
    until(lambda: is_frozen(frozen))
    scene.worker()
    scene.wait_until_done()
    scene.check()


@pytest.mark.parametrize("how", ["awaiting", "blocking"])
def test_a_role_that_runs_three_times_the_lease_is_not_started_again(url, stage, how):
    scene = stage(url)
    with Board(url) as board:
        board.start(team, brief(3 * LEASE, how))
    for worker in [scene.worker(until_idle=True) for _ in range(2)]:
        worker.join()
    assert not scene.check()["released"]


def test_eight_first_starts_then_eight_processes_at_work(url, stage):
    scene = stage(url)
    workers, client = [scene.worker() for _ in range(7)], scene.client()
    scene.wait_for_calls(150)
    scene.kill(client)
    scene.wait_until_done()
    scene.check()
    assert all(worker.is_alive() for worker in workers)
    with Board(url) as board:
        assert len({job.worker for run in board.runs() for job in run.jobs()}) > 1


def ride_out(scene, *faults):
    """Two workers and a client must come through these without being restarted."""
    workers, client = [scene.worker() for _ in range(2)], scene.client()
    for fault in faults:
        scene.wait_for_calls(20)
        fault()
    scene.wait_for_calls(20)
    assert all(process.is_alive() for process in [*workers, client])
    scene.kill(client)
    scene.wait_until_done()
    scene.check()


def cut_connections(server):
    server.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )


def restart(server):
    server.stop()
    time.sleep(2 * LEASE)
    server.start()


def test_postgres_restarted_and_its_connections_cut(own_postgres, stage):
    crash, cut = (lambda: restart(own_postgres)), (lambda: cut_connections(own_postgres))
    ride_out(stage(own_postgres.new_database()), cut, crash, cut, cut, crash)


def test_behind_a_transaction_mode_pgbouncer(own_postgres, stage):
    program = require(shutil.which("pgbouncer", path="/usr/sbin:/usr/bin"), "PgBouncer")
    folder, port = Path(own_postgres.folder), postgres.free_port()
    (folder / "users").write_text('"postgres" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={own_postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        "server_login_retry = 1\nauth_type = trust\nauth_file = users\n"
    )

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    command = [program, "-q", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=folder, user=own_postgres.user) as pooler:
        try:
            until(listens)
            url = own_postgres.new_database().replace(f":{own_postgres.port}/", f":{port}/")
            ride_out(stage(url), lambda: None, lambda: cut_connections(own_postgres))
        finally:
            pooler.kill()


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=120m,mode=777", "tmpfs", folder]
        require(not subprocess.run(mount, capture_output=True).returncode, "the right to mount")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_disk(database, small_disk, postgres_programs, stage):
    with ExitStack() as stack:
        server = None
        if database == "postgresql":
            server = stack.enter_context(postgres.Server(postgres_programs, within=small_disk))
        scene = stage(server.new_database() if server else f"sqlite:///{small_disk}/board.db")

        def fill():
            with suppress(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(4096))

            def has_stalled():
                before = len(scene.server.requests)
                time.sleep(2 * LEASE)
                return len(scene.server.requests) == before

            until(has_stalled)
            (small_disk / "ballast").unlink()
            if server:  # it shuts down if it is its own log that cannot grow
                restart(server)

        ride_out(scene, fill)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_backup_taken_while_workers_run_is_a_sound_board(
    database, postgres_server, stage, tmp_path
):
    if database == "sqlite":
        source, copy = (f"sqlite:///{tmp_path}/{name}.db" for name in ("board", "copy"))
    else:
        source, copy = postgres_server.new_database(), postgres_server.new_database()
    scene = stage(source)
    scene.worker(), scene.client()
    scene.wait_for_calls(30)
    if database == "sqlite":
        board, backup = (sqlite3.connect(tmp_path / name) for name in ("board.db", "copy.db"))
        with closing(board), closing(backup):
            board.backup(backup)
    else:
        programs, dump = postgres_server.programs, tmp_path / "dump"
        subprocess.run([programs / "pg_dump", "-Fc", "-f", dump, source], check=True)
        subprocess.run([programs / "pg_restore", "-d", copy, dump], check=True)
    scene.close()
    stage(copy).worker(until_idle=True).join()
    with Board(copy) as board:
        assert sum(faults.check_run(run)["done"] for run in board.runs()) >= 50


@role
def deadly(brief: Brief) -> Final:
    os.kill(os.getpid(), signal.SIGKILL)


def work_deadly(url):
    jobs.MAX_DEATHS = 2
    Board(url).work(Team("deadly", [deadly], goal=Final), lease=LEASE)


def test_a_job_that_kills_every_worker_fails_in_the_end(url, stage):
    scene = stage(url)
    with Board(url) as board:
        run = board.start(Team("deadly", [deadly], goal=Final), Brief(topic="x"))
        for code in (-signal.SIGKILL, -signal.SIGKILL, 0):
            (worker := scene.spawn(work_deadly)).join()
            assert worker.exitcode == code
        assert "Its worker died 2 times" in run.why()[0].message
