"""The search index, and searching by meaning."""

import base64
import struct
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from blackboard import Board, Budget, ModelError
from blackboard.roles.sources import Source
from blackboard.sources import segments
from blackboard.sources.collection import Collection
from blackboard.sources.corpus import Corpus
from blackboard.store import tables
from blackboard.worker import indexing
from tests.commands import blackboard
from tests.folders import FILES, HEAT, TEAM, WORMS, count, folder, look
from tests.model_server import error
from tests.teams import Brief, Final

WORDS = [
    "heap",
    "heaps",
    "worm",
    "café",
    "tax",
    "堆肥",
    "温度",
    "溫度",
    "蚯蚓",
    "55",
    "warm",
    "rain",
]
MEANINGS = [("heap", "堆肥"), ("Worms", "蚯蚓"), ("tax", "税")]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


texts = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join), min_size=1, max_size=3
)
edits = st.dictionaries(st.sampled_from("abcde"), st.none() | texts, min_size=1)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(edits, min_size=2, max_size=6))
def test_a_library_ranks_as_its_present_sources_alone_would(board, monkeypatch, steps):
    monkeypatch.setattr(segments, "_BLOCK_POSTINGS", 3)
    monkeypatch.setattr(segments, "_SEGMENT_POSTINGS", 10)
    monkeypatch.setattr(indexing, "_MOST_SMALL_SEGMENTS", 2)
    name = f"n{len(board.libraries())}"
    (library := board.library(name)).add(folder(name, {"first.txt": "A heap."}))
    for step in steps:
        for key, paragraphs in step.items():
            Path(name, f"{key}.txt").unlink(missing_ok=True)
            folder(
                name,
                {f"{key}.txt": "\n\n".join(f"{e}, {key}." for e in paragraphs)}
                if paragraphs
                else {},
            )
        library.sync()
        read = Source.from_paths(name)
        alone = Corpus(Collection.of({key: read[key] for key in library.sources()}))
        for query in "heap worms", "堆肥温度", "cafe rain 55":
            assert [e.text for e in library.search(query)] == [e.text for e in alone.best(query, 5)]


def test_a_search_outlives_the_segments_that_it_has_open(url, board):
    (papers := board.library("papers")).add(folder())
    assert papers.search("worms")
    with Board(url) as other:
        other.reindex()
    assert papers.search("heap")[0].text == HEAT and count(url, tables.segments) == 1


def test_a_large_library_is_indexed_in_other_processes(monkeypatch):
    monkeypatch.setattr(indexing, "_BYTES_A_TASK", 1)
    stages = set()
    with Board(":memory:") as board:
        files = FILES | {f"{n}.txt": f"Invoice {n}." for n in range(9)}
        board.library("p").add(folder(files=files), progress=lambda *said: stages.add(said))
        assert board.library("p").search("worm")[0].text == WORMS
    assert {("Reading", 12, 12), ("Indexing", 12, 12)} <= stages


def embedding(most=100, as_numbers=False):
    """A model that knows three things in two languages."""

    def answer(request):
        if len(request["input"]) > most:
            return error(400, "The batch is too large.")
        items = []
        for index, text in enumerate(request["input"]):
            vector = [0.01, *(float(any(word in text for word in words)) for words in MEANINGS)]
            packed = base64.b64encode(struct.pack("<4f", *vector)).decode()
            items.append({"index": index, "embedding": vector if as_numbers else packed})
        return 200, {"data": items[::-1], "usage": {"prompt_tokens": 10 * len(items)}}

    return answer


@pytest.mark.parametrize("quirk", [{}, {"most": 2, "as_numbers": True}])
def test_with_an_embedding_model_a_search_goes_by_meaning(url, server, quirk):
    server.answer = embedding(**quirk)
    with Board(url, prices={"small": (1000, 0)}) as board:
        (papers := board.library("papers")).add(folder())
        assert papers.search("蚯蚓") == [] and not server.requests
        spent = papers.sync(embedding_model="small").embedding
        assert (spent.texts, spent.tokens, spent.money) == (3, 30, pytest.approx(0.03))
        assert papers.record["embedding"].data["tokens"] == 30
        assert papers.search("蚯蚓")[0].text == WORMS
        # Vectors are stored once, for any library.
        assert board.library("twin").add("papers", embedding_model="small").embedding.calls == 0
        run = look(board, "堆肥", papers)
        assert run[Final].value.text == HEAT and run.cost().total.money == pytest.approx(0.01)
        broke = board.run(TEAM, Brief(topic="堆肥"), papers, budget=Budget(calls=0))
        assert [item.kind for item in broke.inbox()] == ["budget"]
        papers.record.erase("source/tax.md@1")
        assert count(url, tables.vectors) == 3
        board.library("twin").record.erase("source/tax.md@1")
        assert count(url, tables.vectors) == 2
        assert papers.sync(embedding_model="").embedding is None and papers.search("蚯蚓") == []


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(404, "No such model."), "No such model"),
        ((200, {"data": []}), "one vector of numbers"),
        ((200, {"data": [{"embedding": ["x"]}] * 3}), "one vector of numbers"),
        ((200, {"data": [{"embedding": "AAA"}] * 3}), "one vector of numbers"),
    ],
)
def test_a_failure_of_the_embedding_model_loses_no_source(server, reply, said):
    server.script(reply)
    told = blackboard(f"library add papers {folder()} --embedding-model small", 1)
    assert said in told.stderr
    assert "have no vectors" in blackboard("search worms").stderr
    server.answer = embedding()
    assert "embedded 3 passages in 1 call" in blackboard("library sync papers").stdout
    assert WORMS in blackboard("search 蚯蚓 --limit 1").stdout
    server.script((200, {"data": [{"embedding": [1.0, 2.0]}]}))
    with Board() as board, pytest.raises(ModelError, match="vectors of 2 numbers"):
        board.library("papers").search("worms")


def test_embeddings_may_come_from_another_server_which_gets_no_other_key(server, monkeypatch):
    with type(server)() as other, Board(":memory:") as board:
        other.answer = embedding()
        monkeypatch.setenv("BLACKBOARD_EMBEDDING_BASE_URL", other.url)
        board.library("papers").add(folder(), embedding_model="small")
        monkeypatch.setenv("BLACKBOARD_EMBEDDING_API_KEY", "sk-embed-0123456789")
        run = look(board, "堆肥", board.library("papers"))
        assert (server.requests, other.keys) == ([], ["Bearer none", "Bearer sk-embed-0123456789"])
        assert "sk-embed" not in str([call.prompt for call in run.jobs()[0].calls])
