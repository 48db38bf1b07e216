"""The pages for an auditor, and for whoever keeps the board running."""

from contextlib import nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Form, Request, Response, UploadFile

from blackboard import Seal, UsageError, internal, verify_bundle
from blackboard.audit import picture
from blackboard.audit.impact import Affected, leading
from blackboard.service import reports
from blackboard.service.actions import Retract
from blackboard.web.app_state import RECORDED_RUNS, App, AppState, Found, TheRun
from blackboard.web.pages import page
from blackboard.web.query_api import get_health
from blackboard.web.text_pages import sentences_page
from blackboard.web.uploads import received

pages = APIRouter()

Upload = Annotated[UploadFile | None, File()]
Text = Annotated[str, Form()]

_MOST_ROWS = 200
_MOST_SENTENCES = 20


def _sealed(seals: Upload = None, key: Upload = None) -> dict[str, Any]:
    text = seals.file.read().decode("utf-8-sig", "replace") if seals and seals.filename else None
    pem = key.file.read() if key and key.filename else None
    return {"seals": [] if text is None else Seal.read(text), "key": pem}


Sealed = Annotated[dict[str, Any], Depends(_sealed)]


@pages.get("/runs/{run}/audit")
def run_audit(request: Request, found: Found, kept: TheRun, ref: str = "") -> Response:
    with kept.steady():
        has_result = bool(kept.heads(kept.goal))
        root = ref or (None if has_result else next((v.ref for v in kept.versions()[-1:]), None))
        return page(
            request,
            "run_audit",
            run=found.summary,
            root=root,
            picture=picture.lay_out(kept.lineage(root)) if root or has_result else None,
            decisions=kept.decisions(),
            retractions=internal.retractions_of(kept),
            is_restricted=bool(internal.wiring_of(kept).restricted),
        )


@pages.post("/runs/{run}/blame")
def blame(request: Request, kept: TheRun, text: Text = "") -> Response:
    with kept.steady():
        return sentences_page(request, kept, kept.blame(text=text)[:_MOST_SENTENCES])


@pages.post("/runs/{run}/verify")
def verify_run(
    request: Request, app: App, kept: TheRun, sealed: Sealed, file: Upload = None
) -> Response:
    with received(app) if file and file.filename else nullcontext() as uploads:
        found = kept.verify(text=uploads.save(file) if uploads and file else None, **sealed)
    return page(request, "verification", found=found, is_sealed=sealed["seals"])


@pages.get("/runs/{run}/impact")
def impact(request: Request, app: App, found: Found, kept: TheRun, ref: str) -> Response:
    version = kept.version(ref)
    facts = _affected(app, kept.impact(version))
    return page(request, "impact", run=found.summary, version=version, **facts)


@pages.get("/runs/{run}/retract")
def retract(
    request: Request, app: App, found: Found, kept: TheRun, ref: str, everywhere: bool = False
) -> Response:
    """Only the preview."""
    version = kept.version(ref)
    effects = Retract(ref=version.ref, everywhere=everywhere, dry_run=True).apply(
        app.board, kept, None
    )
    runs = internal.summaries(app.board, [each.run for each in effects[:_MOST_ROWS]])
    facts = {"effects": effects, "runs": runs, "most": _MOST_ROWS, "everywhere": everywhere}
    return page(request, "retract", run=found.summary, version=version, **facts)


@pages.get("/audit")
def board_audit(request: Request, app: App) -> Response:
    return page(request, "audit", barred=app.board.retractions())


@pages.post("/audit/verify")
def verify_board(request: Request, app: App, sealed: Sealed) -> Response:
    found = app.board.verify(**sealed)
    return page(request, "verification", found=found, is_sealed=sealed["seals"])


@pages.post("/audit/bundle")
def verify_a_bundle(request: Request, app: App, sealed: Sealed, file: Upload = None) -> Response:
    if not (file and file.filename):
        raise UsageError("Choose a bundle.")
    with received(app) as uploads:
        found = verify_bundle(uploads.save(file), **sealed)
    return page(request, "verification", found=found, is_sealed=sealed["seals"])


@pages.post("/audit/find")
def find(request: Request, app: App, text: Text = "") -> Response:
    return page(request, "found", texts=reports.with_text(app.board, text))


@pages.post("/audit/impact")
def impact_of_file(request: Request, app: App, file: Upload = None, text: Text = "") -> Response:
    if bool(file and file.filename) == bool(text.strip()):
        raise UsageError("Either choose a file, or paste a text.")
    with received(app) as uploads:
        found = app.board.impact(uploads.save(file) if file and file.filename else text)
    return page(request, "affected", **_affected(app, found))


def _affected(app: AppState, found: list[Affected]) -> dict[str, object]:
    shown = leading(found, _MOST_ROWS)
    return {
        "affected": found,
        "shown": shown,
        "runs": internal.summaries(app.board, {e.run for e in shown}),
    }


@pages.get("/health")
def health(request: Request, app: App) -> Response:
    return page(request, "health", health=get_health(app), recorded=RECORDED_RUNS)


@pages.get("/health/record")
def track_record(request: Request, app: App) -> Response:
    return page(request, "record", records=app.track_record(None))
