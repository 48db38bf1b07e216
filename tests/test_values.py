"""The canonical form of values."""

import hashlib
from datetime import UTC, datetime
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from blackboard import Artifact, Team, UsageError, role
from blackboard.team import content
from tests.teams import Brief, Draft, Final, Task, article


class Inner(BaseModel):
    z: float = 0
    a: str = ""


class Mixed(Artifact):
    tags: set[str] = set()
    ordered: dict[str, int] = {}
    inner: list[Inner] = []
    anything: Any = None
    when: datetime | None = None
    secret: SecretStr | None = None
    named: int = Field(0, alias="Named")


@role
def copier(mixed: Mixed) -> Final:
    return Final(text="")


team = Team("copy", [copier], goal=Final)


def test_the_stored_form_is_the_documented_one(board):
    value = Mixed(
        tags={"b", "a"},
        ordered={"z": 2**80, "a": 1},
        inner=[Inner(z=1.5, a="中\x00")],
        when=datetime(2020, 1, 2, tzinfo=UTC),
        Named=7,
    )
    expected = (
        '{"anything":null,"inner":[{"a":"中\\u0000","z":1.5}],"named":7,'
        '"ordered":{"z":1208925819614629174706176,"a":1},"secret":null,"tags":["a","b"],'
        '"when":"2020-01-02T00:00:00Z"}'
    )
    stored = board.start(team, value)[Mixed]
    assert stored.sha256 == hashlib.sha256(expected.encode()).hexdigest()
    assert stored.value == value


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"inner": [Inner(), Inner(z=float("nan"))]}, "inner.1.z is nan"),
        ({"anything": {"x": float("inf")}}, "anything.x is inf"),
        ({"anything": "\ud800"}, "anything holds a lone surrogate"),
        ({"anything": (1, 2)}, "anything would not read back equal"),
        ({"anything": object()}, "anything"),
        ({"secret": SecretStr("hidden")}, "secret would not read back equal"),
        ({"anything": nested(150)}, "anything is nested more than 100 deep"),
    ],
)
def test_a_value_that_would_not_read_back_is_refused_by_field(board, fields, message):
    with pytest.raises(UsageError, match=message):
        board.start(team, Mixed(**fields))
    assert board.runs() == []


json_data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=10,
)


@given(json_data, st.lists(st.text(), max_size=6))
def test_values_read_back_equal_and_equal_values_are_equal_bytes(data, tags):
    value = Mixed(anything=data, tags=set(tags))
    stored = content.of_value(value)
    assert content.read_value(Mixed, stored.data) == value
    assert content.of_value(Mixed(tags={*tags[::-1]}, anything=data)) == stored


class Child(Draft):
    pass


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "must return Draft, but gave None"),
        ("text", "but gave str"),
        ({"text": "x"}, "but gave dict"),
        (Task(text="x"), "but gave Task"),
        (Child(text="x"), "but gave Child"),
        (Draft.model_construct(text=5), "text: Input should be a valid string"),
    ],
)
def test_a_wrong_return_fails_the_job_and_publishes_nothing(board, returned, message):
    @role
    def writer(brief: Brief) -> Draft:
        return returned

    run = board.run(article(writer=writer), Brief(topic="x"))
    assert (run.status, run.history(Draft)) == ("failed", [])
    assert message in run.why()[0].message
