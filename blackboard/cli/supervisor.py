"""`worker --processes N`: starts the workers, passes signals on to them, and waits."""

import os
import signal
import subprocess
import sys
import threading
import time

from blackboard import Board, UsageError
from blackboard.cli.options import location
from blackboard.cli.team_options import INTERRUPTED

_POLL_SECONDS = 0.05


def supervise(board: Board, words: list[str], count: int) -> int:
    """Return the exit code. If one worker fails, the others finish their jobs and stop."""
    if board.name == ":memory:":
        raise UsageError("Several processes cannot share a board in memory.")
    # In the environment, since any user of the machine can read a process's arguments.
    settings = os.environ | ({"BLACKBOARD_DB": db} if (db := location()) else {})
    command = [sys.executable, "-P", "-m", "blackboard", "worker", "--supervised", *words]
    workers: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _: object) -> None:
        for worker in workers:
            worker.send_signal(number)

    before = {each: signal.signal(each, pass_on) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        for _ in range(count):  # a session each, so that Ctrl-C does not reach them twice
            workers.append(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, env=settings, start_new_session=True
                )
            )
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            time.sleep(_POLL_SECONDS)
    finally:
        for worker in workers:
            assert worker.stdin
            worker.stdin.close()
        ends = {worker.wait() for worker in workers} - {0}
        for number, handler in before.items():
            signal.signal(number, handler)
    return 0 if not ends else INTERRUPTED if ends == {INTERRUPTED} else 1


def drain_when_orphaned(board: Board) -> None:
    """The supervisor's end of standard input closes when it wants a stop, or is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        board.drain()

    threading.Thread(target=watch, daemon=True).start()
