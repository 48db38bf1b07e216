"""Runs the `blackboard` command in this process."""

import json
import re
import shlex

from click.testing import CliRunner

from blackboard.cli import main


def blackboard(line, code=0, stdin=None):
    result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def data(line, code=0):
    return json.loads(blackboard(f"{line} --json", code).stdout)


def suggested(result):
    return re.findall(r"\$ blackboard (.*?)(?: +#.*)?$", result.output, re.MULTILINE)
