"""The API's ways to start runs."""

import dataclasses
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, File, Form, UploadFile
from pydantic import BaseModel, Field, ValidationError

from blackboard import Authenticated, Team, UsageError
from blackboard.batches import Batch, Sheet, read_sheet
from blackboard.batches.columns import renamings
from blackboard.documents.download import UntrustedURL, is_url, shown
from blackboard.engine.actions.given import Input
from blackboard.errors import invalid_fields
from blackboard.readers import read_paths, reader_of
from blackboard.scoped_board import only_group
from blackboard.service.start import Start, by_input, team_named
from blackboard.web.app_state import Actor, App, AppState
from blackboard.web.uploads import Uploads, received

api = APIRouter()

_SHEET_FOLDER = "@sheet"  # no artifact has that name
_MOST_URLS = 100


class StartWithFiles(Start):
    despite_warnings: bool = False
    run: str | None = None  # to add the files to, in place of starting one
    urls: dict[str, list[str]] = Field({}, description="By artifact, public URLs to read it from.")
    encoding: str | None = Field(None, description="Of a CSV sheet, and of sources not in UTF-8.")
    reread: bool = Field(False, description="Also replace sources that an earlier release read.")
    # For a sheet, as the `batch` command has them.
    sheet: str | None = None
    columns: list[str] = Field([], description="Each as HEADER=FIELD.")
    retry: bool = False
    refresh: bool = False


class Started(BaseModel):
    """With `warnings`, nothing has been started."""

    runs: list[str] = []
    group: str | None = None
    rows: dict[str, int] = Field(
        default={}, description="Of a sheet: how many are new, changed or not."
    )
    warnings: list[str] = []


@api.post("/runs")
def start_run(by: Actor, app: App, start: Start) -> Started:
    run = start.apply(app.board, team_named(app.teams, start.team), by)
    return Started(runs=[run.id], group=run.group)


@api.post("/uploads")
def start_with_files(
    by: Actor,
    app: App,
    start: Annotated[str, Form(description="JSON: as for `POST /runs`, with a sheet's options.")],
    files: Annotated[list[UploadFile], File(description="Each named ARTIFACT/PATH.")] = [],  # noqa: B006
    sheet: Annotated[UploadFile | None, File(description="A run for each row.")] = None,
) -> Started:
    """Starts a run, or a batch, from up to 1,000 files and 200 MB, and 100 URLs.

    If a file or a column cannot be used, it only says so, unless `despite_warnings` is given.
    """
    try:
        given = StartWithFiles.model_validate_json(start)
    except ValidationError as error:
        raise UsageError(f"{invalid_fields(error)}.") from None
    team = team_named(app.teams, given.team)
    if given.run and (sheet or given.inputs or app.board.get(given.run).team != team.name):
        raise UsageError("A run that has started takes only files, and only for its own team.")
    with received(app, files) as uploads:
        rows = _sheet(team, given, uploads, sheet) if sheet else None
        inputs = _read(team, given, uploads)
        batch = None
        if sheet and rows:
            name = given.group or _batch_name(app, sheet)
            batch = Batch(app.board, team, name, rows, *inputs, *given.learnt(app.board, team))
            uploads.warnings += [] if given.despite_warnings else _concerns(given, batch)
        if uploads.warnings and not given.despite_warnings:
            return Started(warnings=list(map(uploads.plain, uploads.warnings)))
        if batch:
            return _submit(app, by, given, batch)
    if given.run:
        return _add(app, by, given.run, [*inputs, *given.learnt(app.board, team)], given.reread)
    run = given.apply(app.board, team, by, inputs)
    return Started(runs=[run.id], group=run.group)


def _batch_name(app: AppState, sheet: UploadFile) -> str:
    if app.groups:
        return only_group(app.groups)
    return (sheet.filename or "").rpartition(".")[0] or "sheet"


def _urls(team: Team, given: StartWithFiles) -> dict[str, list[UntrustedURL]]:
    """Return the URLs by artifact. Any other string would be read as a path on this machine."""
    if sum(map(len, given.urls.values())) > _MOST_URLS:
        raise UsageError(f"Give at most {_MOST_URLS} addresses at a time.")
    for name, urls in given.urls.items():
        if name not in team.inputs or reader_of(team.inputs[name]) != "from_paths":
            raise UsageError(f"{name} is no input that is read from addresses.")
        for url in urls:
            if not is_url(url):
                raise UsageError(f"{shown(url)!r:.200} does not start with http:// or https://.")
    return {name: list(map(UntrustedURL, urls)) for name, urls in given.urls.items() if urls}


def _read(team: Team, given: StartWithFiles, uploads: Uploads) -> list[Input]:
    found, urls = [], _urls(team, given)
    uploaded = {each.name for each in uploads.folder.iterdir()} - {_SHEET_FOLDER}
    for name in sorted(uploaded | urls.keys()):
        kind: Any = team.inputs.get(name)
        if not (kind and reader_of(kind) in ("from_paths", "from_path")):
            raise UsageError(f"{name} is no input that is read from files.")
        if (uploads.folder / name).is_file():
            raise UsageError(f"Name each file as {name}/PATH.")
        paths = uploads.unclaimed(name)
        if reader_of(kind) == "from_paths":
            if len(paths) > 1:
                paths = [uploads.folder / name]
            if paths or name in urls:
                found.append(read_paths(kind, [*paths, *urls.get(name, ())], given.encoding))
        elif len(paths) > 1:
            raise UsageError(f"{name} takes one file.")
        elif paths:
            found.append(kind.from_path(paths[0]))
    return found


def _sheet(team: Team, given: StartWithFiles, uploads: Uploads, file: UploadFile) -> Sheet:
    columns = renamings(given.columns)
    defaults = by_input(team, given.inputs)
    if keyed := team.wiring.keyed & defaults.keys():
        raise UsageError(f"With a sheet, {min(keyed)} can be given only as files.")
    sheet = read_sheet(
        uploads.save(file, _SHEET_FOLDER),
        team,
        defaults=defaults,
        columns=columns,
        encoding=given.encoding,
        sheet=given.sheet,
        locate=uploads.locate,
    )
    if sheet.passed_over:
        unread = ", ".join(sheet.passed_over)
        uploads.warnings.append(f"Columns that {team.name} does not read: {unread}.")
    return dataclasses.replace(sheet, place="")


def _terms(given: StartWithFiles) -> dict[str, Any]:
    return given.model_dump(include={"retry", "refresh", "reread", "approve_by", "approve_outline"})


def _concerns(given: StartWithFiles, batch: Batch) -> list[str]:
    is_known = all(entry.change == "unchanged" for entry in batch.entries)
    joins = batch.is_from_elsewhere and not (given.group or is_known)
    said = f"There is already a batch {batch.name}. If this is other work, give it another name."
    return [said] * joins + batch.concerns(**_terms(given))


def _add(
    app: AppState, by: Authenticated, run_id: str, inputs: list[Input], reread: bool
) -> Started:
    run = app.board.get(run_id)
    if not run.update(*inputs, by=by, reread=reread):
        raise UsageError("No file was given that the run does not have.")
    return Started(runs=[run.id], group=run.group)


def _submit(app: AppState, by: Authenticated, given: StartWithFiles, batch: Batch) -> Started:
    if given.budget.model_dump(exclude_none=True):
        app.board.group(batch.name).set_budget(given.budget.budget(), by=by)
    batch.submit(confirm=True, by=by, **_terms(given))
    runs = [entry.run.id for entry in batch.entries if entry.run]
    return Started(runs=runs, group=batch.name, rows=Counter(e.change for e in batch.entries))
