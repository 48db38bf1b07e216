"""A run as one HTML page, for a reader who does not program."""

import json
from typing import Any

from blackboard.audit import lineage, picture
from blackboard.audit.findings import Verification
from blackboard.audit.tool_calls import calls_in
from blackboard.documents.export import evidence
from blackboard.engine.events import ERASED, ERASED_TEXT
from blackboard.engine.ledger import Ledger
from blackboard.engine.redaction import WITHHELD
from blackboard.engine.views.calls import Source
from blackboard.engine.views.cost import Cost
from blackboard.engine.views.log import LogEvent
from blackboard.engine.views.version import Retraction, Version, distinct, time_of
from blackboard.team.budget import amount
from blackboard.text.citation import citations_in
from blackboard.text.markdown import safe_markdown
from blackboard.text.prose import titled

_MOST_ROWS = 500
_WAIVERS = {
    "dismissed": "dismissed the challenges to it",
    "trusted": "let it through with less confidence than was demanded",
    "kept": "kept it, though what it came from had changed",
}


def _quoted(version: Version[Any]) -> list[tuple[str, str, str, str]]:
    """Return a result's evidence, unless its own list of sources has the quotations."""
    if version.erased or not any(each.sentence for each in citations_in(version.data)):
        return []
    return evidence(version.data)[1:]


def _tool_text(source: Source, sha256: bytes, is_withheld: bool) -> str:
    """Return a call's arguments or its result: a text as it is, and other data as JSON."""
    if not sha256:
        return ""
    if is_withheld:
        return WITHHELD
    if sha256 == ERASED:
        return ERASED_TEXT
    stored = source.content(sha256).decode()
    return str(json.loads(stored)) if stored.startswith('"') else stored


def page(
    source: Source,
    ledger: Ledger,
    log: list[LogEvent],
    retractions: list[Retraction],
    cost: Cost,
    verification: Verification,
    now: int,
) -> str:
    import jinja2

    state = ledger.state
    heads = list(state.live_set(state.wiring.goal))
    shown = heads or list(state.versions.values())[-1:]
    versions = lineage.ancestry_in_tree(source, shown)
    verdicts = distinct(verdict for version in versions for verdict in version.verdicts)
    markdown = safe_markdown()
    results = [
        (version, "" if version.erased else markdown.render(titled(version.data)), _quoted(version))
        for version in (Version[Any](source, head) for head in heads[:_MOST_ROWS])
    ]
    loader = jinja2.PackageLoader("blackboard", "audit")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "when": lambda moment: moment.strftime("%Y-%m-%d %H:%M UTC"),
        "money": lambda figure: amount("money", figure),
        "number": "{:,}".format,
        "tool_text": lambda sha256, is_withheld: _tool_text(source, sha256, is_withheld),
    }
    return environment.get_template("report.html").render(
        run=ledger.run_id,
        team=state.wiring.team,
        status=ledger.schedule.status(),
        started=time_of(state.opened_at),
        made=time_of(now),
        forked_from=state.ancestors[:1],
        results=results,
        result_count=len(heads),
        picture=picture.lay_out(lineage.graph(state, shown)),
        verdicts=verdicts,
        by_people=[version for version in versions if version.is_by_person],
        retractions=retractions,
        waivers=[(each, _WAIVERS[each["event"]]) for each in log if each["event"] in _WAIVERS],
        tool_calls=calls_in(state),
        most=_MOST_ROWS,
        cost=cost,
        verification=verification,
        entries=ledger.number,
        head=ledger.hash.hex(),
    )
