"""The committed project, installed as a newcomer would. Run with `pytest -m install`."""

import json
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.test_docs import ROOT, blocks

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

FIRST_COMMAND = blocks(ROOT / "README.md", "sh")[0].strip()


def shell(line, folder):
    done = subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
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


EXTRAS = ("a2a", "mcp", "notify", "postgres")
# What follows tests/test_, and the dependencies that it is there for.
ON_THE_LOWEST = (
    "a2a.py::test_a_task_is_a_run_that_can_be_sent_streamed_listed_and_cancelled",  # a2a-sdk
    "a2a.py::test_a_card_may_be_signed_with_any_usual_kind_of_key",  # pyjwt
    "auditing_by_command.py",  # click, cryptography
    "claims.py",  # cn2an
    "dashboard.py::test_a_program_starts_follows_and_signs_off_a_run",  # fastapi, uvicorn
    "dashboard.py::test_a_sheet_starts_a_batch_and_names_only_uploaded_files",  # python-multipart
    "dashboard.py::test_every_link_leads_to_a_page",  # jinja2
    "docs.py::test_python_blocks",  # pydantic
    "formats.py",  # alembic, msgspec, zstandard
    "budgets.py::test_writes_to_a_cache_cost_more",  # genai-prices
    "mcp.py",  # mcp, jsonschema, referencing
    "model_servers.py",  # aiohttp, aiohttp-socks, genai-prices
    "chat_and_mail.py",  # apprise, requests
    "parsers.py",  # python-dateutil
    "pdf_sources.py",  # pypdfium2
    "searching.py",  # numpy, pystemmer
    "sheets.py",  # openpyxl
    "slides_and_sheets.py",  # lxml
    "sources.py",  # cachetools, chardet, loky, markdown-it-py, python-docx, w3lib
    "stepping_in_by_command.py::test_at_a_terminal_an_item_can_be_answered_on_the_spot",  # rich
    "watching.py",  # httpx2, standardwebhooks
    "web_sources.py",  # pyyaml, resiliparse, selectolax, tinycss2
    "whole_quotations.py",  # opencc
)
ON_POSTGRES = ("flow.py", "formats.py")  # psycopg, sqlalchemy


def floors(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    extras = (line for extra in EXTRAS for line in project["optional-dependencies"][extra])
    return {
        canonicalize_name(each.name): Version(bound.version)
        for each in map(Requirement, [*project["dependencies"], *extras])
        for bound in each.specifier
        if bound.operator == ">="
    }


def test_with_the_lowest_version_of_every_dependency(clone):
    uv = f"{sys.executable} -m uv"
    shell(f"{uv} venv -q -p {sys.executable} .venv", clone)
    extras = " ".join(f"--extra {extra}" for extra in EXTRAS)
    install = f"{uv} pip install -q -p .venv"
    shell(f"{install} --resolution lowest-direct -r pyproject.toml {extras}", clone)
    shell(f"{install} '.[test]'", clone)  # apart, as the test tools have no floors

    # A floor that another package lifts would go untested.
    listed = json.loads(shell(f"{uv} pip list -p .venv --format json", clone))
    installed = {canonicalize_name(each["name"]): each["version"] for each in listed}
    declared = floors(clone)
    assert {name: Version(installed[name]) for name in declared} == declared

    def run(names, options):
        tests = " ".join(f"tests/test_{name}" for name in names)
        shell(f".venv/bin/python -m pytest -q --tb=short {options} {tests}", clone)

    run(ON_THE_LOWEST, "-k 'not sdks'")  # which would lift some floors
    run(ON_POSTGRES, "-m 'postgres and not faults'")
