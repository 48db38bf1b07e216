"""The tokens that open the dashboard. Only their hashes are kept."""

import hashlib
import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import select, update

from blackboard.asyncio_bridge import awaitable
from blackboard.engine.identity import Authenticated, actor, person_key
from blackboard.engine.views.version import time_of
from blackboard.errors import NotFoundError, UsageError
from blackboard.store.database import Database
from blackboard.store.tables import tokens
from blackboard.team.artifact import check_label

DEFAULT_DAYS = 90
MAX_DAYS = 3650
MAX_GROUPS = 500  # each is a parameter of every query, several times over


@dataclass(frozen=True)
class Token:
    """A token for the dashboard, without its secret.

    Attributes:
        id: It is no secret, and stands in the record of each decision made with the token.
        name: The person who holds it.
        may_act: Whether it may change runs as well as read them.
        gates: The gates at which it may approve. `*` is any.
        state: `live`, `expired` or `revoked`.
        created_by: Who made it.
        created_at: When.
        ends_at: When it expires, or was revoked.
        groups: The groups whose runs it sees and acts on, or `None` for the whole board.
    """

    id: str
    name: str
    may_act: bool
    gates: tuple[str, ...]
    state: Literal["live", "expired", "revoked"]
    created_by: str
    created_at: datetime
    ends_at: datetime
    groups: tuple[str, ...] | None = None

    @property
    def holder(self) -> Authenticated:
        """Its holder's name, marked as checked by this token, to give as `by=`."""
        return Authenticated(self.name, via=f"token {self.id}", gates=self.gates)


class Tokens:
    """The tokens that open the dashboard, as `Board.tokens`. Only their hashes are stored."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        name: str,
        *,
        may_act: bool,
        gates: Iterable[str] | None = None,
        groups: Iterable[str] | None = None,
        days: float = DEFAULT_DAYS,
        by: str | None = None,
    ) -> str:
        """Make a token, and return its secret, which cannot be had again.

        Args:
            name: The person who will hold it.
            may_act: Whether it may change runs as well as read them.
            gates: Those at which it may approve, or `*` for any. By default the one of its name.
            groups: It sees and acts on only the runs of these groups, which need have none yet. By
                default it has the whole board.
            days: How long it lasts, up to 3,650.
            by: Who makes it. By default the login name.

        Raises:
            UsageError: The name is blank, `groups` has none or over 500, or `days` is out of range.
        """
        if not person_key(check_label(name, "A person's name")):
            raise UsageError("A token needs a name.")
        if not 0 < days <= MAX_DAYS:
            raise UsageError(f"A token lasts up to {MAX_DAYS:,} days, not {days!r}.")
        secret, now = f"bb_{secrets.token_urlsafe(32)}", self._database.now()
        terms = {"name": name, "may_act": may_act, "created_by": actor(by), "revoked": False}
        given = [name] if gates is None else [gates] if isinstance(gates, str) else gates
        terms["gates"] = json.dumps([check_label(each, "A gate's name") for each in given])
        terms["groups"] = None if groups is None else json.dumps(_checked_groups(groups))
        times = {"created_at": now, "ends_at": now + round(days * 86_400_000)}
        self._database.change(tokens.insert().values(sha256=_hash(secret), **terms, **times))
        return secret

    def check(self, secret: str) -> Token | None:
        """Return the token that has this secret, or `None` if no live one has.

        Args:
            secret: What `add` returned.
        """
        rows = self._database.rows(select(tokens).where(tokens.c.sha256 == _hash(secret)))
        return next((each for each in map(self._token, rows) if each.state == "live"), None)

    def all(self) -> list[Token]:
        """Return every token, oldest first. Ended ones stay, for the decisions that name them."""
        query = select(tokens).order_by(tokens.c.created_at)
        return list(map(self._token, self._database.rows(query)))

    def revoke(self, name_or_id: str) -> list[Token]:
        """End one token, or all of a person's, and return those that were live until now.

        Args:
            name_or_id: A token's id, or a person's name.

        Raises:
            NotFoundError: No token has that id or name.
        """
        wanted = person_key(name_or_id)
        found = [each for each in self.all() if wanted in (each.id, person_key(each.name))]
        if not found:
            raise NotFoundError(f"No token has the name or the id {name_or_id!r}.")
        live = [each for each in found if each.state == "live"]
        for each in live:
            ending = update(tokens).where(tokens.c.sha256.startswith(each.id))
            self._database.change(ending.values(revoked=True, ends_at=self._database.now()))
        return live

    aadd = awaitable(add)
    acheck = awaitable(check)
    aall = awaitable(all)
    arevoke = awaitable(revoke)

    def _token(self, row: Any) -> Token:
        has_ended = row.ends_at <= self._database.now()
        return Token(
            row.sha256[:8],
            row.name,
            bool(row.may_act),
            tuple(json.loads(row.gates) if row.gates else [row.name]) if row.may_act else (),
            "revoked" if row.revoked else "expired" if has_ended else "live",
            row.created_by,
            time_of(row.created_at),
            time_of(row.ends_at),
            None if row.groups is None else tuple(json.loads(row.groups)),
        )


def _checked_groups(groups: Iterable[str]) -> list[str]:
    given = groups if isinstance(groups, Iterable) and not isinstance(groups, str) else [groups]
    names = sorted({check_label(each, "A group's name") for each in given})
    # An empty list may be a caller's slip, and must never come to mean the whole board.
    if not 0 < len(names) <= MAX_GROUPS:
        raise UsageError(f"A token is limited to 1 to {MAX_GROUPS:,} groups, not {len(names):,}.")
    return names


def _hash(secret: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
