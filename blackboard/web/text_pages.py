"""The pages on which a person reads a text, decides on it, or changes it."""

from dataclasses import dataclass
from typing import Any, Literal

from fastapi import APIRouter, BackgroundTasks, Request, Response
from fastapi.responses import RedirectResponse

from blackboard import NotFoundError, Version, internal
from blackboard.audit.blame import Blame
from blackboard.engine.actions.people import split_ref
from blackboard.run import Run
from blackboard.text import disputes
from blackboard.text.diff import Difference
from blackboard.text.prose import words
from blackboard.web import forms
from blackboard.web.app_state import App, At, Found, Number, Seen, TheRun
from blackboard.web.markup import Marked, marked, numbers_in
from blackboard.web.pages import again, link, page, version_link

pages = APIRouter()

_ROWS = 60
_NEIGHBOURS = 10  # versions listed on each side of the one that is shown


def _is_readable(version: Version[Any]) -> bool:
    return not (version.erased or version.hidden)


def _marked(version: Version[Any], part: int, is_plain: bool) -> Marked | None:
    if not _is_readable(version):
        return None
    return marked(version.data, part, is_plain, disputes.finder(version))


@pages.get("/runs/{run}/artifacts/{artifact}")
def artifact(
    request: Request, found: Found, seen: Seen, artifact: str, skip: Number = 0, at: At = None
) -> Response:
    with seen.steady():
        every = seen.versions(artifact)
        if len(every) == 1:
            return RedirectResponse(version_link(found.id, every[0].ref, at=at), 303)
        facts = {"versions": every[skip : skip + _ROWS], "total": len(every), "rows": _ROWS}
        return page(
            request, "artifact", run=found.summary, artifact=artifact, skip=skip, at=at, **facts
        )


@pages.get("/runs/{run}/version")
def version(
    request: Request,
    found: Found,
    seen: Seen,
    ref: str,
    view: Literal["text", "plain", "changes", "prompts"] = "text",
    since: str = "",
    part: Number = 0,
    at: At = None,
) -> Response:
    with seen.steady():
        shown = seen.version(ref)
        history: list[Version[Any]] = seen.history(shown.artifact, shown.key)
        near = history[max(0, shown.number - 1 - _NEIGHBOURS) : shown.number + _NEIGHBOURS]
        earlier = [each.ref for each in near if each.number < shown.number and _is_readable(each)]
        has_changes = view == "changes" and _is_readable(shown) and (since or earlier)
        return page(
            request,
            "version",
            run=found.summary,
            at=at,
            version=shown,
            view=view,
            part=part,
            text=_marked(shown, part, view == "plain") if view in ("text", "plain") else None,
            difference=seen.diff(shown, since or earlier[-1]) if has_changes else None,
            items=seen.inbox(shown.ref) if at is None else [],
            retractions=[shown.retraction]
            if shown.retraction
            else internal.retractions_of(seen)
            if shown.tainted
            else [],
            earlier=earlier,
            near=near,
            first=history[0],
            newest=history[-1],
        )


@pages.get("/runs/{run}/sentence")
def sentence(
    request: Request, kept: TheRun, ref: str, number: Number, part: Number = 0
) -> Response:
    with kept.steady():
        known = marked(kept.version(ref).data, part).sentences
        if number >= len(known):
            raise NotFoundError(f"{ref} has no such sentence.")
        text = known[number]
        before, after = (words(" ".join(some)) for some in (known[:number], known[number:]))

        def stands_here(own: list[str]) -> bool:
            """A table's cell is a part of its row, and other rows may have the same cell."""
            return any(
                own == before[len(before) - size :] + after[: len(own) - size]
                for size in range(min(len(own), len(before) + 1))
            )

        best = max(
            kept.blame(ref, text=text),
            key=lambda each: (
                stands_here(words(each.sentence)),
                words(each.sentence) == words(text),
                {cited.number for cited in each.citations} == {*numbers_in(text)},
            ),
        )
        return sentences_page(request, kept, [best])


def sentences_page(request: Request, run: Run, found: list[Blame]) -> Response:
    board, passages = request.state.app.board, {}
    for each in found:
        for cited in each.citations:
            # A citation that came with a copy names a source of the run that it was copied from.
            home, first = run, each
            while first.earlier and cited in first.earlier.citations:
                first = first.earlier
                home = board.get(first.origin.run)
            is_retracted = any(e.ref == cited.source for e in internal.retractions_of(home))
            passage = internal.passage_of(home, cited)
            passages[cited.source, cited.quote] = home.id, passage, is_retracted
    return page(
        request,
        "sentences",
        run=run,
        found=found,
        passages=passages,
    )


@dataclass
class Editor:
    ref: str  # that is typed over
    has_data: bool
    fields: list[forms.Field]
    newer: Version[Any] | None  # that someone has written since
    difference: Difference | None
    back: str


def _editor(run: Run, ref: str, back: str) -> Editor:
    name = split_ref(ref)[0]
    artifact, _, key = name.partition("/")
    base = None if ref == f"{name}@0" else run.version(ref)
    data = base.data if base and not base.erased else None
    history: list[Version[Any]] = run.history(artifact, key)
    newer = history[-1] if history and history[-1].ref != ref else None
    can_compare = newer and data is not None and _is_readable(newer)
    difference = run.diff(newer, base) if newer and can_compare else None
    fields = forms.fields_of(run.schema(artifact), ["fields"], data)
    return Editor(ref, data is not None, fields, newer, difference, back)


@pages.get("/runs/{run}/edit")
def edit(request: Request, found: Found, kept: TheRun, ref: str) -> Response:
    name, exact = split_ref(ref)
    artifact, _, key = name.partition("/")
    with kept.steady():
        if not exact:  # the address must name what is typed over, or a reload would change that
            exact = f"{name}@{len(kept.history(artifact, key))}"
            return RedirectResponse(link("runs", found.id, "edit", ref=exact), 303)
        back = link("runs", found.id) if ref == f"{name}@0" else version_link(found.id, ref)
        return page(request, "edit", run=found.summary, name=name, editor=_editor(kept, ref, back))


@pages.get("/inbox")
def inbox(
    request: Request,
    app: App,
    afterwards: BackgroundTasks,
    run: str = "",
    team: str = "",
    to: str = "",
    skip: Number = 0,
) -> Response:
    items = app.board.inbox(run=run, team=team, to=to.strip(), skip=skip, limit=_ROWS + 1)
    runs = internal.summaries(app.board, {each.run for each in items})
    afterwards.add_task(app.prepare, runs.values())
    return page(
        request,
        "inbox",
        items=items[:_ROWS],
        runs=runs,
        teams=app.board.teams(),
        filters={"run": run, "team": team, "to": to},
        later=skip + _ROWS if len(items) > _ROWS else None,
    )


@pages.get("/runs/{run}/item")
def item(
    request: Request,
    found: Found,
    kept: TheRun,
    kind: str,
    subject: str = "",
    gate: str = "",
    id: str = "",
    view: Literal["text", "plain", "edit"] = "text",
    part: Number = 0,
) -> Response:
    """With an `id`, its address names one item, so whatever happens, it never shows another."""
    alike = (e for e in kept.inbox(subject) if (e.kind, e.gate) == (kind, gate))
    waiting = next((each for each in alike if id in ("", each.id)), None)
    with kept.steady():
        is_version = waiting.is_about_a_version if waiting else kind not in ("failed", "input")
        shown = kept.version(subject) if is_version and split_ref(subject)[1] else None
        question = kept.question(subject) if kind == "question" else None
        difference = kept.diff(shown) if shown and _is_readable(shown) else None
        earlier = kept.version(difference.old).verdicts if difference else []
        is_editing = shown and view == "edit" and request.state.token.may_act
        is_open = question and not question.hidden
        return page(
            request,
            "item",
            run=found.summary,
            item=waiting,
            kind=kind,
            subject=subject,
            version=shown,
            newest=kept.history(shown.artifact, shown.key)[-1] if shown else None,
            view=view,
            part=part,
            text=_marked(shown, part, view == "plain") if shown and not is_editing else None,
            editor=_editor(kept, subject, again(request, view=None)) if is_editing else None,
            difference=difference,
            earlier=[each for each in earlier if each.is_by_person or each.decision != "approve"],
            question=question,
            fields=forms.fields_of(question.schema, ["value"]) if question and is_open else [],
        )
