"""The committed project, installed as a newcomer would. Run with `pytest -m install`."""

import subprocess
import sys
import zipfile

import pytest

from tests.test_docs import ROOT, blocks

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

FIRST_COMMAND = blocks(ROOT / "README.md", "sh")[0].strip()


def shell(line, folder):
    done = subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def test_the_first_command_of_the_readme(clone):
    assert "[1] *Composting at home*." in shell(FIRST_COMMAND, clone)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_outside_the_checkout(clone, tmp_path, source):
    target = f"git+file://{clone}"
    if source == "wheel":
        shell(f"{sys.executable} -m pip wheel -q --no-deps -w .. .", clone)
        (target,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(target) as wheel:
            tops = {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name}
        assert tops == {"blackboard"}
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    line = FIRST_COMMAND.replace("pip install .", f"pip install {target}")
    assert "[1] *Composting at home*." in shell(line, elsewhere)
    own = ".venv/bin/blackboard new own && .venv/bin/blackboard run own.py --topic tea"
    assert "about tea" in shell(own, elsewhere)
    migrate = (
        "import sqlalchemy as sa; from blackboard.store.schema import migrate;"
        "c = sa.create_engine('sqlite://').connect(); migrate(c);"
        "print(sa.inspect(c).get_table_names())"
    )
    assert "blackboard_ledger" in shell(f'.venv/bin/python -c "{migrate}"', elsewhere)
