"""A token that is limited to groups sees nothing else, and acts on nothing else."""

import functools
import io
import json
import re
import zipfile
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts

from blackboard import (
    Artifact,
    Board,
    Budget,
    Context,
    Derived,
    Team,
    UsageError,
    internal,
    person,
    role,
    verify_bundle,
    web,
)
from blackboard.errors import ForbiddenError
from blackboard.roles.artifacts import Topic
from blackboard.roles.digest import team as digest
from blackboard.roles.sources import Source
from blackboard.testing import ScriptedModel
from tests.commands import blackboard, data
from tests.dashboards import dashboard
from tests.faults import until
from tests.teams import Brief, Draft, Final, article, publisher
from tests.test_dashboard import LEAVES, WORMS, upload

MARKER = "zebra"  # is in every name and text of the other group
NO_RUN = "0123456789abcdef"


class Note(Artifact):
    text: str


@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    return await ctx.ask(Draft, "Write.")


@role(retries=0)
def zebra_role(brief: Brief) -> Final:
    raise ValueError("A zebra failed.")


@role
def copier(draft: Draft, note: Note | None) -> Final:
    return Final(text=draft.text)


SIGNED = Team("signed", [writer, person("legal", judges=Draft), publisher], goal=Final)
COPYING = Team("copying", [copier], goal=Final)
FAILING = Team("zebra_team", [zebra_role], goal=Final)


@pytest.fixture
def board(url):
    with Board(url, model=ScriptedModel(writer=lambda _: Draft(text=WORMS))) as board:
        yield board


@contextmanager
def limited(board, *teams, groups=("ours",), works=False):
    with dashboard(board, *teams, works=works) as client:
        secret = board.tokens.add("Bo", may_act=True, gates=["*"], groups=groups)
        client.headers["Authorization"] = f"Bearer {secret}"
        yield client


def fill_other_groups(board, folder):
    """Gives a run that shares a text with ours. The newest run of the board is not ours either."""
    theirs = {"group": "zebra_group", "by": "zebra_person", "label": "zebra_label"}
    run = board.run(SIGNED, Brief(topic="Worms and zebras"), **theirs)
    run.approve("draft@1", by="zebra_person", reason="A fine zebra.")
    board.group("zebra_group").set_budget(Budget(tokens=10**6), by="zebra_person")
    board.set_rate("zebra_model", 10)
    (folder / "zebra.md").write_text(f"{WORMS} So do zebras.")
    board.library("zebra_library").add(folder / "zebra.md")
    barred = board.run(article(), Brief(topic="A wrong zebra"), **theirs)
    board.retract(barred.impact("brief@1"), reason="Zebra.", by="zebra_person")
    for _ in range(3):
        board.run(FAILING, Brief(topic="zebra"), **theirs)
    board.start(FAILING, Brief(topic="A zebra in no group"))
    assert board.alerts() and board.health().queue and board.retractions()
    return run


def ask(client, method, path, **options):
    if not path.endswith("/events"):
        answer = client.request(method, path, follow_redirects=True, **options)
        if not answer.content.startswith(b"PK"):
            return answer.status_code, answer.text
        archive = zipfile.ZipFile(io.BytesIO(answer.content))
        return answer.status_code, str([(e, archive.read(e)) for e in archive.namelist()])
    with client.stream(method, path) as stream:
        return stream.status_code, next(stream.iter_text())


@functools.cache
def routes():
    with Board(":memory:") as board:
        return list(iter_route_contexts(web.app(board)._app.routes))


def walk(client, run_id, methods=("GET", "POST"), **given):
    """Asks every route of the application about a run, and gives each status and text."""
    values = {
        "run": run_id,
        "ref": "draft@1",
        "role": "writer",
        "artifact": "draft",
        "number": 1,
        "text": WORMS,
        "search": "worms",
        "kind": "approval",
        "subject": "draft@1",
        "gate": "legal",
        "sha256": "0",
        "reason": "Why.",
        "instruction": "Shorter.",
        "value": {"text": "x"},
        "limits": {"tokens": 10**7},
        "everywhere": True,
        "team": "signed",
        "inputs": {"topic": "x"},
        **given,
    }
    found = {}
    for route in routes():
        for method in set(route.methods or ()) & set(methods):
            path, options = route.path.format(**values), {}
            fields = getattr(route, "dependant", SimpleNamespace(query_params=[], body_params=[]))
            # Filters could hide a leak, so only what is required or aims at something is given.
            options["params"] = {
                each.name: values.get(each.name, "ours")
                for each in fields.query_params
                if each.field_info.is_required() or each.name in {"ref", "everywhere", *given}
            }
            if method == "POST" and path.startswith("/api/"):
                kinds = (each.field_info.annotation for each in fields.body_params)
                kinds = (each for kind in kinds for each in (kind, *getattr(kind, "__args__", ())))
                names = {name for kind in kinds for name in getattr(kind, "model_fields", ())}
                options["json"] = {name: values[name] for name in names & values.keys() - {"kind"}}
            elif method == "POST":
                options["data"] = {"text": WORMS}
            found[method, route.path] = ask(client, method, path, **options)
    assert len(found) > 35 and max(status for status, _ in found.values()) < 500
    return found


def leaks(board, texts):
    """Gives the places in these texts that name something of another group."""
    others = [run.id[:8] for run in board.runs() if run.group != "ours"]
    others += [library.record.id[:8] for library in board.libraries()]
    pattern = f".{{0,80}}(?:{'|'.join([MARKER, *others])}).{{0,20}}"
    suspects = (text for text in texts if any(each in text.lower() for each in [MARKER, *others]))
    return [each for text in suspects for each in re.findall(pattern, text, re.IGNORECASE)]


def without_clocks(answers):
    ages = r"\d{4}-\d\d-\d\d \d\d:\d\d UTC|&lt;1 min|\d+ min|[\d.]+%|[\d.]+ m?s\b"
    return {key: (status, re.sub(ages, "", text)) for key, (status, text) in answers.items()}


def test_no_route_shows_or_changes_anything_of_another_group(board, tmp_path):
    ours = board.run(SIGNED, Brief(topic="Worms"), group="ours")
    board.run(article(), Brief(topic="More worms"), group="ours")
    with limited(board, SIGNED) as client:
        searches = {"search": "worms", "text": WORMS}
        alone = walk(client, ours.id, ["GET"])
        theirs = fill_other_groups(board, tmp_path)
        entries = {run.id: run.entries for run in board.runs() if run.group != "ours"}
        # So every count, list and total is the group's own.
        assert without_clocks(walk(client, ours.id, ["GET"])) == without_clocks(alone)
        assert json.loads(alone["GET", "/api/health"][1])["runs"] == {"done": 1, "waiting": 1}
        assert json.loads(alone["GET", "/api/verify"][1])["runs"] == 2

        aimed = walk(client, theirs.id, before=theirs.id, run=theirs.id, group="zebra_group")
        absent = walk(client, NO_RUN, before=NO_RUN, run=NO_RUN, group="nothing")
        for key, (status, text) in without_clocks(aimed).items():
            renamed = text.replace(theirs.id, NO_RUN).replace("zebra_group", "nothing")
            assert (status, renamed) == without_clocks({key: absent[key]})[key], key
            assert "{run}" not in key[1] or status in (403, 404), key

        answers = walk(client, ours.id, **searches)
        assert ours.id in answers["GET", "/api/versions"][1]
        assert ours.id in answers["POST", "/audit/impact"][1]
        assert ours.version("draft@1").status == "retracted"
        assert leaks(board, (text for _, text in [*answers.values(), *absent.values()])) == []
        assert client.get("/api/runs/last").json()["summary"]["group"] == "ours"
        for name in theirs.id[:6], "library:zebra_library":
            assert client.get(f"/api/runs/{name}").status_code == 404
    assert {run.id: run.entries for run in board.runs() if run.group != "ours"} == entries
    assert len(board.retractions()) == 1


def test_references_into_another_group_lead_nowhere_and_name_nothing(board):
    theirs = board.run(SIGNED, Brief(topic="Worms"), group="zebra_group", by="zebra_person")
    theirs.approve("draft@1", by="zebra_person", reason="A fine zebra.")
    wrong = board.start(digest, Topic(topic="x"), {"zebra": Source(text=LEAVES)})
    board.retract(wrong.impact("source/zebra@1"), reason="A zebra.", by="Ana")
    note = Derived(Note(text="Noted."), theirs)
    copy = board.run(COPYING, theirs.version("draft@1"), note, group="ours")
    reuser = board.run(SIGNED, Brief(topic="Worms"), group="ours", reuse_calls=True)
    board.start(digest, Topic(topic="x"), {"leaves": Source(text=LEAVES)}, group="ours")
    assert copy.version("draft").verdicts and reuser.job(1).calls[0].reused_from == theirs.id
    with limited(board) as client:
        api = f"/api/runs/{copy.id}"
        told = [text for _, text in walk(client, copy.id, ["GET"]).values()]
        told += [client.get(f"{api}/export?format=prov-json").text]
        told += [client.post(f"/runs/{copy.id}/blame", data={"text": WORMS}).text]
        told += [client.get(f"{api}/version?ref=draft@1&at=1").text]
        told += [client.get(f"/runs/{reuser.id}/jobs/1").text]
        assert "reused from run (hidden)" in told[-1]
        assert client.get(f"{api}/verify").json()["problems"] == []
        assert client.get("/api/verify").json()["problems"] == []
        assert client.get(f"{api}/export?format=bundle").status_code == 403
        refused = client.post(f"{api}/write", json={"ref": "note@1", "value": {"text": LEAVES}})
        assert refused.status_code == 409
        theirs.retract("draft@1", by="Ana", reason="It was a zebra.")
        assert "withheld" in client.get(f"/runs/{copy.id}/version?ref=draft@1").text
        told += [refused.text, client.get("/inbox").text, client.get(f"/runs/{copy.id}").text]
        told += [client.get(f"/api/runs/{run.id}/log").text for run in board.runs(group="ours")]
    assert leaks(board, told) == []


def test_a_retraction_reaches_a_copy_in_another_group_without_naming_it(board):
    ours = board.run(article(), Brief(topic="Worms"), group="ours")
    copy = board.run(COPYING, ours.version("draft@1"), group="zebra_group")
    with limited(board) as client:
        done = client.post(f"/api/runs/{ours.id}/retract", json={"ref": "draft@1", "reason": "No."})
    assert [each["run"] for each in done.json()] == [ours.id]
    assert copy.version("draft@1").status == "retracted"


def test_it_starts_runs_only_in_its_groups_with_keys_of_their_own(board):
    theirs = board.start(SIGNED, Brief(topic="x"), group="zebra_group", idempotency_key="k")
    start = {"team": "signed", "inputs": {"topic": "x"}, "idempotency_key": "k"}
    with limited(board, SIGNED) as client:
        first, again = (client.post("/api/runs", json=start).json() for _ in range(2))
        assert first == again and first["group"] == "ours" and first["runs"] != [theirs.id]
        assert client.post("/api/runs", json=start | {"group": "zebra_group"}).status_code == 403
        secret = board.tokens.add("Cy", may_act=True, groups=["ours", "more"])
        client.headers["Authorization"] = f"Bearer {secret}"
        assert "more, ours" in client.post("/api/runs", json=start).json()["error"]
        assert client.post("/api/runs", json=start | {"group": "more"}).json()["group"] == "more"
        assert len(client.get("/api/runs").json()) == 2
    assert len(board.runs()) == 3


def test_it_works_a_batch_from_files_and_exports_its_runs(board, tmp_path):
    (tmp_path / "a.md").write_text(WORMS)
    board.library("shared").add(tmp_path / "a.md")
    files, sheet = {"source/papers/worms.md": WORMS}, "topic\nworms\n"
    with limited(board, digest, works=True) as client:
        assert upload(client, files, sheet, group="theirs").status_code == 403
        assert upload(client, files, sheet, budget={"tokens": 5}).status_code == 403
        assert upload(client, {}, sheet, libraries=["shared"]).status_code == 404
        assert board.runs() == []
        assert upload(client, files, sheet).json()["group"] == "ours"
        until(lambda: board.count() == {"done": 1})
        assert upload(client, files, sheet).json()["rows"] == {"unchanged": 1}
        run = board.get("last")
        assert upload(client, {"source/leaves.md": LEAVES}, run=run.id).json()["runs"] == [run.id]
        until(lambda: run.status == "done")
        assert WORMS in client.get(f"/api/runs/{run.id}/version?ref=source/worms.md").text
        assert client.get("/api/verify").json()["problems"] == []
        bundle = client.get(f"/api/runs/{run.id}/export?format=bundle")
    (tmp_path / "bundle.zip").write_bytes(bundle.content)
    assert verify_bundle(tmp_path / "bundle.zip")


def test_it_raises_a_runs_budget_and_never_its_groups(board):
    board.group("ours").set_budget(Budget(jobs=1))
    run = board.run(article(), Brief(topic="x"), group="ours")
    with limited(board) as client:
        api, limits = f"/api/runs/{run.id}/budget", {"limits": {"jobs": 9}}
        assert client.post(api, json=limits | {"of_group": True}).status_code == 403
        assert client.post(api, json=limits).status_code == 200
        page = client.get(f"/runs/{run.id}/item?kind=budget&subject=jobs").text
        assert "Only a token for the whole board" in page and "Raise the limit" not in page
    assert (board.group("ours").budget().limits.jobs, run.budget().limits.jobs) == (1, 9)


def test_it_sees_and_cancels_the_children_of_its_runs(board):
    @role(runs=[SIGNED])
    async def commission(brief: Brief, ctx: Context) -> Final:
        return await ctx.run(SIGNED, brief)

    parent = board.run(Team("parent", [commission], goal=Final), Brief(topic="x"), group="ours")
    (child,) = parent.children()
    with limited(board) as client:
        api = f"/api/runs/{parent.id}"
        assert [each["run"] for each in client.get("/api/inbox").json()] == [child.id]
        assert "legal" in client.get(api).json()["why"][0]["message"]
        assert client.get(f"{api}/verify").json()["runs"] == 2
        assert client.get(f"{api}/export?format=bundle").status_code == 200
        assert client.post(f"{api}/cancel").json()["changed"]
    assert child.status == "cancelled"


def test_health_has_only_the_workers_of_its_teams(board):
    board.run(article(), Brief(topic="x"), group="ours")
    with limited(board, article(), FAILING, works=True) as client:
        until(lambda: board.health().workers)
        (worker,) = client.get("/api/health").json()["workers"]
    assert list(worker["roles"]) == ["article"]


def test_what_has_not_been_scoped_is_refused(board):
    run = board.run(article(), Brief(topic="x"), group="ours")
    scoped = internal.scoped(board, ["ours"])
    for act in (
        lambda: scoped.tokens,
        lambda: scoped.seal(),
        lambda: scoped.reindex(),
        lambda: scoped.schedules(),
        lambda: scoped.set_rate("model", 1),
        lambda: scoped.get(run.id).erase(),
        lambda: scoped.start(article(), Brief(topic="x"), reuse_calls=True),
    ):
        with pytest.raises(ForbiddenError, match="whole board"):
            act()


def test_the_command_makes_and_lists_limited_tokens(tmp_path):
    with Board(db := tmp_path / "board.db") as board:
        for groups in [], [""], [1], 5:
            with pytest.raises(UsageError, match="group"):
                board.tokens.add("Ana", may_act=True, groups=groups)
        board.tokens.add("Ana", may_act=True, groups="one")
    blackboard(f"token add Bo --group b --group 'a 1' --db {db}")
    blackboard(f"token add Cy --db {db}")
    assert "group's name" in blackboard(f"token add Di --group '' --db {db}", 2).output
    assert [e["groups"] for e in data(f"token list --db {db}")] == [["one"], ["a 1", "b"], None]
    assert re.search(r"Bo +a 1, b .*\n.*Cy +\(all\)", blackboard(f"token list --db {db}").stdout)
