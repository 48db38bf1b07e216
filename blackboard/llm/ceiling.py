"""The most that a run can spend before a person steps in, reckoned from its wiring."""

import json
import math
from collections import Counter
from dataclasses import dataclass

from blackboard.engine.actions.given import Given
from blackboard.engine.records import pin_among
from blackboard.engine.review import revision_limit
from blackboard.llm.asker import LONGEST_QUOTED_REPLY, MAX_REPAIRS
from blackboard.llm.choice import Models
from blackboard.team.budget import Budget
from blackboard.team.team import Team
from blackboard.team.wiring import RoleSpec, Wiring

OWN_SDK, CHILDREN = "(ctx.http)", "(ctx.run)"

_INSTRUCTION_TOKENS = 2000
_REPLY_TOKENS = 8192  # for a model that was given no `max_tokens`


@dataclass(frozen=True)
class Share:
    """The most that one role can use.

    A figure is `math.inf` where it depends on keys that a role has yet to choose, or on
    what an SDK sends.

    Attributes:
        model: The name of its model, `(ctx.http)` or `(ctx.run)` if it uses that, or `None` if it
            asks none.
        jobs: Its jobs, with every revision.
        calls: Its requests to the model, with every repair.
        tokens_a_call: For one request, prompt and reply together.
        money_a_call: US dollars for one request, or `None` if the model has no price.
    """

    model: str | None
    jobs: float
    calls: float = 0
    tokens_a_call: float = 0
    money_a_call: float | None = 0


@dataclass(frozen=True)
class Ceiling:
    """The most that a run can spend before a person steps in.

    Attributes:
        roles: An estimate by role. It assumes that a job asks once, with every repair and revision
            used, and that no role writes more than `max_tokens`, or else 8,192.
        budget: The limits that are enforced.
        total: For each figure, the lower of the two. `money` is `None` if a model has no price.
    """

    roles: dict[str, Share]
    budget: Budget
    total: Budget


def reckon(team: Team, inputs: list[Given], models: Models, limits: dict[str, float]) -> Ceiling:
    wiring = team.wiring
    keys: dict[str, float] = dict(Counter(each.artifact for each in inputs))
    sizes: dict[str, float] = {}  # of one version at most, in tokens
    for artifact, _, value, origins in inputs:
        size = math.inf if pin_among(origins) else len(value.data)
        sizes[artifact] = max(sizes.get(artifact, 0), size)
    shares: dict[str, Share] = {}
    tasks: dict[str, float] = {}
    for spec in wiring.order:
        role = team.roles[spec.name]
        tasks[spec.name] = max((keys.get(need.artifact, 0) for need in spec.each), default=1)
        model = models.for_role(role, role.stronger_after) if role.may_ask else None
        reply = (model and model.max_tokens) or _REPLY_TOKENS
        jobs = tasks[spec.name] and tasks[spec.name] * (1 + _revisions(wiring, spec, tasks))
        for output in spec.writes:
            written = math.inf if output.many else tasks[spec.name]
            keys[output.artifact] = keys.get(output.artifact, 0) + written
            sizes[output.artifact] = max(sizes.get(output.artifact, 0), reply)
        if jobs and role.runs:  # only the budget bounds them
            shares[spec.name] = Share(CHILDREN, math.inf, math.inf, math.inf, math.inf)
            continue
        if jobs and "http" in role._names:
            shares[spec.name] = Share(OWN_SDK, jobs, math.inf, math.inf, math.inf)
            continue
        if model is None or not jobs:
            shares[spec.name] = Share(None, jobs)
            continue
        prompt = _prompt(wiring, spec, keys, sizes)
        calls = jobs * (1 + MAX_REPAIRS)
        prices = models.prices.per_token(model, int(min(prompt, 10**9)))
        each = prices and (prices[0] and prices[0] * prompt) + prices[1] * reply
        shares[spec.name] = Share(model.name, jobs, calls, prompt + reply, each)
    return Ceiling(shares, Budget(**limits), _total(list(shares.values()), limits))


def _revisions(wiring: Wiring, role: RoleSpec, tasks: dict[str, float]) -> float:
    """How often one key of a role can be woken again, by its own revision or one further up."""
    above = wiring.upstream[role.name]
    count: float = 0
    for other in wiring.roles.values():
        written = [output.artifact for output in other.writes]
        if other is role or any(name in above for name in written):
            limits = [revision_limit(other, judge) for judge in _judges_below(wiring, other)]
            is_own_key = other is role or all(above.get(name, True) for name in written)
            if most := max(limits, default=0):
                count += most * (1 if is_own_key else tasks[other.name])
    return count


def _judges_below(wiring: Wiring, role: RoleSpec) -> list[RoleSpec]:
    """A judge may send work back to anything that the judged version came from."""
    written = {output.artifact for output in role.writes}
    return [
        judge
        for judge in wiring.roles.values()
        for author in wiring.authors.get(judge.judges or "", ())
        if author is role or written & wiring.upstream[author.name].keys()
    ]


def _prompt(
    wiring: Wiring, role: RoleSpec, keys: dict[str, float], sizes: dict[str, float]
) -> float:
    tokens: float = _INSTRUCTION_TOKENS + LONGEST_QUOTED_REPLY
    for need in role.needs:
        if count := keys.get(need.artifact, 0):
            tokens += sizes[need.artifact] * (count if need.mode in ("all", "before") else 1)
    for output in role.writes:
        tokens += len(json.dumps(wiring.schemas[output.artifact]))
        if judges := _judges_below(wiring, role):  # its previous value, and their feedback
            tokens += sizes[output.artifact] + _REPLY_TOKENS * len(judges)
    return tokens


def _total(shares: list[Share], limits: dict[str, float]) -> Budget:
    def capped(name: str, figure: float) -> float:
        figure = min(figure, limits.get(name, math.inf))
        return figure if figure < 10**15 else math.inf

    def dearest_first(each: list[tuple[float, float]]) -> float:
        left, spent = calls, 0.0
        for cost, most in sorted(each, reverse=True):
            if cost and (taken := min(left, most)):
                spent += taken * cost
                left = left if left == math.inf else left - taken
        return spent

    calls = capped("calls", sum(share.calls for share in shares))
    tokens = dearest_first([(share.tokens_a_call, share.calls) for share in shares])
    money = capped("money", dearest_first([(s.money_a_call or 0, s.calls) for s in shares]))
    is_priced = all(share.money_a_call is not None for share in shares)
    return Budget(
        jobs=capped("jobs", sum(share.jobs for share in shares)),
        calls=calls,
        tokens=capped("tokens", tokens),
        money=money if is_priced else None,
    )
