"""Which model answers which role."""

import asyncio
import json
import os
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any

from blackboard.errors import UsageError
from blackboard.llm.prices import Figures, Prices
from blackboard.llm.server import OpenAIModel, with_options
from blackboard.team.model import Model
from blackboard.team.role import Role
from blackboard.team.team import Team, role_names

# One model for every role, or one by role name, with "*" for the roles not named.
Choice = str | Model | Mapping[str, str | Model] | None
# By role name, with "*" for all roles.
Options = Mapping[str, Mapping[str, Any]]


class Models:
    def __init__(
        self,
        choice: Choice,
        fallback: str | Model | None = None,
        prices: Figures | None = None,
        options: Options | None = None,
    ) -> None:
        self.prices = Prices(prices)
        self._options = _checked_options(options or {})
        self._fallback = fallback
        by_role = choice if isinstance(choice, Mapping) else {"*": choice} if choice else {}
        self._by_role: dict[str, str | Model] = dict(by_role)
        default = self._by_role.get("*")
        self._has_stand_in = isinstance(default, Model) and default.stands_in
        self._used: dict[object, Model] = {}
        self._users: Counter[asyncio.AbstractEventLoop] = Counter()

    def for_role(self, role: Role[..., Any], revisions: int = 0) -> Model:
        if role.stronger and revisions >= role.stronger_after and not self._has_stand_in:
            return self._model(role.stronger, role.name)
        own = None if self._has_stand_in else role.model
        chosen = (
            self._by_role.get(role.name)
            or own
            or self._by_role.get("*")
            or os.environ.get("BLACKBOARD_MODEL", "").strip()
        )
        if not chosen:
            raise UsageError(
                f"{role.name} needs a model, and none is set. Name one with --model, "
                "BLACKBOARD_MODEL or Board(model=...). For OpenAI, also set OPENAI_API_KEY; "
                "for another server, OPENAI_BASE_URL too."
            )
        return self._model(chosen, role.name)

    def fallback_for(self, role: Role[..., Any]) -> Model | None:
        chosen = self._fallback
        if not self._has_stand_in:
            from_environment = os.environ.get("BLACKBOARD_FALLBACK_MODEL", "").strip()
            chosen = role.fallback or chosen or from_environment
        return self._model(chosen) if chosen else None

    def all_for(self, role: Role[..., Any]) -> list[Model]:
        found = (
            self.for_role(role),
            self.for_role(role, role.stronger_after),
            self.fallback_for(role),
        )
        return list(filter(None, found))

    def _model(self, chosen: str | Model, role: str | None = None) -> Model:
        """A fallback has no `role`. It gets no options, which are often for one provider alone."""
        key = chosen, role and (role if role in self._options else "*")
        if key not in self._used:
            model = OpenAIModel(chosen) if isinstance(chosen, str) else chosen
            options = {**self._options.get("*", {}), **self._options.get(role, {})} if role else {}
            is_changed = options and type(model) is OpenAIModel
            self._used[key] = with_options(model, options) if is_changed else model  # type: ignore[arg-type]
        return self._used[key]

    def on_server(self, url: str, name: str) -> OpenAIModel:
        """Return the model that an SDK has named."""
        model = self._used.get((url, name, None))
        if not isinstance(model, OpenAIModel):
            model = self._used[url, name, None] = OpenAIModel(name, base_url=url)
        return model

    def check(self, team: Team, roles: Collection[str], must_be_priced: bool = False) -> None:
        # A board may serve several teams in turn, so a role of any team that there is will do.
        if unknown := {*self._by_role, *self._options} - {"*"} - role_names():
            raise UsageError(
                f"A model is set for {min(unknown)!r}, which is no role. "
                f"Those of {team.name} are: {', '.join(team.roles)}."
            )
        for role in (e.roles[spec.name] for e in team.family.values() for spec in e.wiring.order):
            if role.name in roles and (role.may_ask if must_be_priced else role.asks or role.model):
                for model in self.all_for(role):
                    if must_be_priced:
                        self.prices.check(model)

    def check_prices(self, team: Team) -> None:
        """For a run that a worker will do, which may have models that are not set here."""
        for role in (e for t in team.family.values() for e in t.roles.values() if e.may_ask):
            try:
                models = self.all_for(role)
            except UsageError:
                continue
            for model in models:
                self.prices.check(model)

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Connections belong to an event loop, and are closed when its last worker stops."""
        loop = asyncio.get_running_loop()
        self._users[loop] += 1
        try:
            yield
        finally:
            self._users[loop] -= 1
            if not self._users[loop]:
                del self._users[loop]
                for model in list(self._used.values()):
                    await model.aclose()


def _checked_options(given: Options) -> dict[str, dict[str, Any]]:
    """Return them with those of the environment, which are for all roles."""
    if not all(isinstance(each, Mapping) for each in given.values()):
        raise UsageError('model_options are by role, as in {"*": {"reasoning_effort": "low"}}.')
    try:
        shared = dict(json.loads(os.environ.get("BLACKBOARD_MODEL_OPTIONS", "").strip() or "{}"))
    except (ValueError, TypeError):
        raise UsageError(
            'BLACKBOARD_MODEL_OPTIONS must be a JSON object, such as {"reasoning_effort": "low"}.'
        ) from None
    options = {role: dict(each) for role, each in given.items()}
    options["*"] = shared | options.get("*", {})
    if taken := {name for each in options.values() for name in each} & {
        "name",
        "base_url",
        "api_key",
    }:
        raise UsageError(f"{min(taken)} is no option of a request. Give it to OpenAIModel.")
    return options
