"""A test fails for its own faults, and not for a library's warning or another test's leftovers."""

import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import gc, socket, threading, warnings

def warn_in(module):
    exec("warnings.warn('Old.', DeprecationWarning, 2)", {"__name__": module, "warnings": warnings})

def test_ours():
    warn_in("blackboard.board")

def test_in_a_test():
    warn_in("tests.teams")

def test_of_a_library():
    exec("call('library')", {"__name__": "blackboard.board", "call": warn_in})

def test_own_thread():
    (thread := threading.Thread(target=lambda: 1 / 0)).start()
    thread.join()

class Broken:
    def __del__(self):
        raise ValueError

go, left = threading.Event(), []
late = threading.Thread(target=lambda: go.wait() / 0)

def test_leaves_a_mess():
    left.extend([socket.socket(), Broken()])
    late.start()
    assert False

def test_the_next():
    left.clear()
    gc.collect()
    go.set()
    late.join()
"""


def test_only_our_own_warnings_are_errors_and_no_failure_spills_over(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    line = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "tests.conftest"]
    line += ["-p", "no:cacheprovider", "--basetemp", tmp_path / "temp", tmp_path / "test_it.py"]
    ended = subprocess.run(line, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    failed = re.findall(r"^(?:FAILED|ERROR) \S*::test_(\w+)", ended.stdout, re.MULTILINE)
    assert sorted(failed) == ["in_a_test", "leaves_a_mess", "ours", "own_thread"], ended.stdout
    assert "ResourceWarning: unclosed" in ended.stdout
