"""What the routes share: the board as outsiders may see it, and who is asking."""

import functools
import itertools
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from cachetools import LRUCache
from fastapi import Depends, HTTPException, Path, Query, Request

from blackboard import Authenticated, BlackboardError, Board, Run, Team, internal
from blackboard.engine.summary import Summary
from blackboard.store.tokens import Token
from blackboard.track_record import Record, Tallies, combined, tallies_of

RECORDED_RUNS = 100  # the newest, from which the track record is taken

_KEPT_SCOPES = 16
_KEPT_RUNS = 32
_KEPT_MOMENTS = 8
_LARGE = 300  # entries
_MOST_PREPARED = 4


class Scopes:
    """Gives each token the board as it may see it. Only the guard has this, and no route."""

    def __init__(self, board: Board, teams: Iterable[Team]) -> None:
        self.tokens = board.tokens
        self.teams = {team.name: team for team in teams}
        self.uploading = threading.Lock()  # one upload at a time bounds the memory
        self._board = board
        self._whole = AppState(internal.redacted(board), self)
        self._limited = functools.lru_cache(_KEPT_SCOPES)(self._limited_to)

    def of(self, token: Token) -> "AppState":
        return self._whole if token.groups is None else self._limited(token.groups)

    def _limited_to(self, groups: tuple[str, ...]) -> "AppState":
        return AppState(internal.scoped(self._board, groups), self, groups)


class AppState:
    """The board and the caches of all the tokens that have the same groups."""

    def __init__(self, board: Board, scopes: Scopes, groups: tuple[str, ...] = ()) -> None:
        self.board, self.groups = board, groups
        self.teams, self.uploading = scopes.teams, scopes.uploading
        self.check_token = scopes.tokens.check
        self._runs: LRUCache[str, Run] = LRUCache(_KEPT_RUNS)
        self._moments: LRUCache[tuple[Summary, int], Run] = LRUCache(_KEPT_MOMENTS)
        self._tallies: LRUCache[Summary, Tallies] = LRUCache(20 * RECORDED_RUNS)
        self._lock = threading.Lock()

    def kept(self, found: Run) -> Run:
        """The same object as last time, which need read only what has happened since."""
        with self._lock:
            return self._runs.setdefault(found.id, found)

    def prepare(self, runs: Iterable[Summary]) -> None:
        """Reads the first few large ones, so that they are at hand when a person opens one."""
        large = (each for each in runs if each.entries > _LARGE)
        for summary in itertools.islice(large, _MOST_PREPARED):
            with suppress(BlackboardError):  # its own page will say so
                _ = self.kept(self.board.get(summary.id)).entries

    def at(self, found: Run, entry: int | None) -> Run:
        if entry is None or entry == found.summary.entries:
            return self.kept(found)
        with self._lock:
            known = self._moments.get((found.summary, entry))
        history = known or self.kept(found).at(entry)
        with self._lock:
            self._moments[found.summary, entry] = history
        return history

    def track_record(self, team: str | None) -> list[Record]:
        return combined(map(self._tallies_of, self.board.runs(team=team, limit=RECORDED_RUNS)))

    def _tallies_of(self, run: Run) -> Tallies:
        with self._lock:
            known, kept = self._tallies.get(run.summary), self._runs.get(run.id, run)
        tallies = tallies_of(kept) if known is None else known
        with self._lock:
            self._tallies[run.summary] = tallies
        return tallies


async def _app_state(request: Request) -> AppState:
    app: AppState = request.state.app
    return app


async def _actor(request: Request) -> Authenticated:
    if not request.state.token.may_act:
        raise HTTPException(403, "This token may only read.")
    holder: Authenticated = request.state.token.holder
    return holder


App = Annotated[AppState, Depends(_app_state)]
Actor = Annotated[Authenticated, Depends(_actor)]
Number = Annotated[int, Query(ge=0, le=10**9)]
At = Annotated[int | None, Query(ge=1, le=10**9, description="As it stood after this entry.")]


def _found(app: App, run: Annotated[str, Path(description="An id, a prefix or `last`.")]) -> Run:
    return app.board.get(run)


Found = Annotated[Run, Depends(_found)]  # whose `summary` is of this moment


async def _kept(app: App, found: Found) -> Run:
    return app.kept(found)


def _seen(app: App, found: Found, at: At = None) -> Run:
    return app.at(found, at)


TheRun = Annotated[Run, Depends(_kept)]
Seen = Annotated[Run, Depends(_seen)]
