"""The API's files: results and exports."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from blackboard import NotFoundError
from blackboard.audit.export import Format
from blackboard.batches.batch import result_of
from blackboard.batches.saving import by_file_name
from blackboard.documents.export import Ending, render
from blackboard.engine.views.version import file_bytes, file_references
from blackboard.team.files import PICTURES
from blackboard.text.words import slug
from blackboard.web.app_state import App, Found, TheRun

api = APIRouter(default_response_class=FileResponse)

_EXPORTS = {"html": "report.html", "bundle": "bundle.zip", "prov-json": "prov.json"}


def _file(name: str, write: Callable[[Path], object]) -> FileResponse:
    """Of no type that a browser would show, so that nothing in it runs as the dashboard."""
    folder = Path(tempfile.mkdtemp(prefix="blackboard-download-"))
    try:
        write(folder / "file")
    except BaseException:
        shutil.rmtree(folder)
        raise
    removal = BackgroundTask(shutil.rmtree, folder)
    return FileResponse(folder / "file", 200, None, "application/octet-stream", removal, name)


@api.get("/runs/{run}/download")
def download(
    found: Found, kept: TheRun, ref: str | None = None, format: Ending = "md"
) -> FileResponse:
    """The result of a run that is done, or any version."""
    is_tainted = False
    if ref:
        version = kept.version(ref)
        name, data = f"{slug(version.ref, 80)}-{found.id[:8]}", version.data
        is_tainted = version.tainted
    elif result := result_of(kept, kept.label or found.summary.subject):
        name, data, _ = result
    else:
        raise NotFoundError(f"Run {found.id} has no finished result that can be read here.")
    rendered = render(data, f".{format}", is_tainted=is_tainted)
    return _file(f"{name}.{format}", lambda path: path.write_bytes(rendered))


@api.get("/runs/{run}/file")
def file(kept: TheRun, ref: str, sha256: str) -> FileResponse:
    """A file that a version holds."""
    version = kept.version(ref)
    found = next((each for each in file_references(version) if each["sha256"] == sha256), None)
    if found is None:
        raise NotFoundError(f"{ref} has no such file that can be read here.")
    response = _file(found["name"], lambda path: path.write_bytes(file_bytes(version, found)))
    if found["media_type"] in PICTURES:  # in which nothing can run, unlike in an SVG
        response.headers["content-type"] = found["media_type"]
    return response


@api.get("/results")
def download_group(app: App, group: str, format: Ending = "md") -> FileResponse:
    """The results of a batch's finished runs, in a ZIP archive."""
    if not (runs := app.board.runs(group=group, status="done", top_level=True)):
        raise NotFoundError(f"The batch {group} has no finished run.")

    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            while runs:  # each is let go once it is written
                run = runs.pop()
                if result := result_of(run, run.label or run.summary.subject):
                    archive.writestr(f"{result[0]}.{format}", render(result[1], f".{format}"))
                    for name, file in by_file_name(result[2]).items():
                        archive.writestr(f"{result[0]}.files/{name}", file.data)
                else:
                    archive.writestr(
                        f"{run.id[:8]}-left-out.txt", "Erased, restricted or reopened."
                    )

    return _file(f"{slug(group) or 'results'}.zip", write)


@api.get("/runs/{run}/export")
def export(kept: TheRun, format: Format = "html") -> FileResponse:
    """A report for people, a bundle that holds everything, or W3C PROV-JSON."""
    return _file(f"{kept.id[:8]}-{_EXPORTS[format]}", lambda path: kept.export(path, format))
