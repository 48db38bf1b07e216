"""The commands of the section Spend."""

import math
from dataclasses import asdict
from typing import Any

import click

from blackboard import Run, UsageError, track_record
from blackboard.cli.actions import act, item_option, report
from blackboard.cli.options import by_option, db_option, json_option, on_run, open_board
from blackboard.cli.output import note, result, table, to_json
from blackboard.engine.usage import Usage
from blackboard.engine.views.cost import Account
from blackboard.llm.ceiling import OWN_SDK, Ceiling
from blackboard.messages.phrases import counted, duration
from blackboard.parsing import budget_of, rate_of
from blackboard.service import actions
from blackboard.team.budget import LIMITS, amount


def _figure(name: str, figure: float | None, missing: str) -> str:
    if figure is None:
        return missing
    return "no limit" if figure == math.inf else amount(name, figure).partition(" ")[0]


def _account_table(account: Account) -> str:
    rows = [["BUDGET", "USED", "LIMIT"]]
    for name in LIMITS:
        spent, limit = getattr(account.spent, name), getattr(account.limits, name)
        rows.append([name, _figure(name, spent, "unknown"), _figure(name, limit, "none")])
    return table(rows)


@click.command()
@click.argument("words", metavar="[RUN] [LIMIT=VALUE]...", nargs=-1)
@click.option("--group", metavar="NAME", help="A group's budget, in place of a run's.")
@item_option
@by_option
@db_option
@json_option
def budget(
    words: tuple[str, ...], group: str | None, item: str | None, by: str | None, as_json: bool
) -> None:
    if group is None and (not words or "=" in words[0]):
        raise UsageError("Name a run, or give --group NAME.")
    limits = budget_of(words[group is None :])
    board = open_board(create=group is not None and limits is not None)
    owner = board.get(words[0]) if group is None else board.group(group)
    outcome = None
    if limits and isinstance(owner, Run):
        outcome = act(
            owner, actions.SetBudget(limits=actions.Limits(**vars(limits)), item=item), by
        )
    elif item:
        raise UsageError("--item goes with a run and its new limits.")
    elif limits:
        owner.set_budget(limits, by=by)
    account = owner.budget()
    result(to_json(asdict(account)) if as_json else _account_table(account))
    if outcome and isinstance(owner, Run):
        report(owner, outcome, False, "\nRecorded.")


def _usage_cells(usage: Usage) -> list[str]:
    def known(figure: str, missing: int) -> str:
        return figure if not missing else "unknown" if missing == usage.calls else f"{figure} + ?"

    return [
        f"{usage.calls:,}" + (f" (+{usage.reused:,} reused)" if usage.reused else ""),
        known(f"{usage.input_tokens:,}", usage.unknown),
        known(f"{usage.output_tokens:,}", usage.unknown),
        known(amount("money", usage.money), usage.unpriced),
    ]


@click.command()
@on_run
@json_option
def cost(run: Run, as_json: bool) -> None:
    spent = run.cost()
    if as_json:
        parts = [{"role": r, "model": m, **asdict(usage)} for (r, m), usage in spent.parts.items()]
        result(to_json(asdict(spent.total) | {"parts": parts, "budget": asdict(run.budget())}))
        return
    rows = [[*part, *_usage_cells(usage)] for part, usage in spent.parts.items()]
    heading = ["ROLE", "MODEL", "CALLS", "TOKENS IN", "TOKENS OUT", "MONEY"]
    calls = table([heading, *rows, ["total", "", *_usage_cells(spent.total)]])
    result(f"{calls if rows else 'No model was called.'}\n\n{_account_table(run.budget())}")
    if unknown := spent.total.unknown:
        note(
            f"\nThe usage of {counted(unknown, 'call')} is unknown. The budget counts the most "
            "that was reserved."
        )
    if spent.total.unpriced > unknown:
        note("\nA model has no known price. For later calls, give one with BLACKBOARD_PRICES.")


@click.command()
@click.argument("model", required=False)
@click.argument("per_minute", metavar="[PER_MINUTE|none]", required=False)
@click.option("--tokens", is_flag=True, help="Count tokens, sent and received, and not calls.")
@by_option
@db_option
@json_option
def rate(
    model: str | None, per_minute: str | None, tokens: bool, by: str | None, as_json: bool
) -> None:
    figure = None if per_minute in (None, "none") else rate_of(str(per_minute))
    board = open_board(create=per_minute is not None)
    if model and per_minute:
        board.set_rate(model, figure, unit="tokens" if tokens else "calls", by=by)
    both = [
        {name: each for name, each in rates.items() if model in (None, name)}
        for rates in (board.rates("calls"), board.rates("tokens"))
    ]
    rows = [
        [m, *(f"{r[m]:,.10g}" if m in r else "" for r in both)] for m in sorted(both[0] | both[1])
    ]
    if as_json:
        result(to_json(both[tokens]))
    elif rows:
        result(table([["MODEL", "CALLS A MINUTE", "TOKENS A MINUTE"], *rows]))
    else:
        note(f"No rate is set{f' for {model}' if model else ''}.")


@click.command()
@click.option("--team", metavar="NAME", help="Only this team's runs.")
@click.option("--group", metavar="NAME", help="Only this group's.")
@click.option(
    "--last", type=click.IntRange(1), metavar="N", default=1000, show_default=True, help="Runs."
)
@db_option
@json_option
def stats(team: str | None, group: str | None, last: int, as_json: bool) -> None:
    runs = open_board(create=False).runs(team=team, group=group, limit=last)
    count = len(runs)
    records = track_record.stats(runs.pop() for _ in range(count))  # each is let go once it is read
    if as_json:
        return result(to_json([asdict(each) | {"pass_rate": each.pass_rate} for each in records]))
    rows = [
        [
            "TEAM",
            "ROLE",
            "MODEL",
            "JOBS",
            "FAILED",
            "PASSED FIRST TIME",
            "REVISIONS",
            "A JOB",
            "MONEY",
        ]
    ]
    for each in records:
        passed = f"{each.pass_rate:.0%} of {each.judged:,}" if each.judged else ""
        counts = f"{each.jobs:,}", f"{each.failures:,}", passed, f"{each.revisions:,}"
        money = _usage_cells(each.usage)[-1] if each.usage.calls else ""
        rows.append([each.team, each.role, each.model, *counts, duration(each.seconds), money])
    if records:
        result(table(rows))
    note(f"\nFrom {counted(count, 'run')}.")


def show_ceiling(ceiling: Ceiling, as_json: bool) -> None:
    def finite(facts: Any) -> dict[str, Any]:
        return {k: "unlimited" if v == math.inf else v for k, v in asdict(facts).items()}

    if as_json:
        roles = {name: finite(share) for name, share in ceiling.roles.items()}
        facts = {"roles": roles, "budget": finite(ceiling.budget), "total": finite(ceiling.total)}
        result(to_json(facts))
        return
    rows = [["AT MOST", "MODEL", "JOBS", "CALLS", "TOKENS A CALL", "MONEY A CALL"]]
    for name, share in ceiling.roles.items():
        figures = ("jobs", share.jobs), ("calls", share.calls), ("tokens", share.tokens_a_call)
        cells = [_figure(*each, "no price") for each in (*figures, ("money", share.money_a_call))]
        unbounded = "unknown" if share.model == OWN_SDK else "by its keys"
        cells = [cell.replace("no limit", unbounded) for cell in cells]
        rows.append([name, share.model or "", cells[0], *(cells[1:] if share.model else [""] * 3)])
    totals = [["", "CEILING", "BUDGET"]]
    for name in ("jobs", "calls", "tokens", "money"):
        most, limit = getattr(ceiling.total, name), getattr(ceiling.budget, name)
        totals.append([name, _figure(name, most, "no price"), _figure(name, limit, "none")])
    result(f"{table(rows)}\n\n{table(totals)}")
    note(
        "\nNothing was started. The ceiling is the worst case until a person steps in, if each "
        "job asks once:\nevery revision and repair used, and every reply at `max_tokens`, or else "
        "8,192 tokens. A role with\nno model above is taken to call none. Only the budget is "
        "enforced."
    )
