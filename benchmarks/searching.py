"""How often a search has the answer to one of XQuAD's questions in its first five passages.

python -m benchmarks.searching xquad/ [--embedding-model NAME] [--db URL]
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

from blackboard import Board

LANGUAGES = "en", "zh"


def questions(articles: list[dict]) -> dict[str, dict]:
    return {each["id"]: each for a in articles for p in a["paragraphs"] for each in p["qas"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedding-model")
    parser.add_argument("--db", default=":memory:")
    given = parser.parse_args()
    files = {each: given.folder / f"xquad.{each}.json" for each in LANGUAGES}
    data = {each: json.loads(path.read_bytes())["data"] for each, path in files.items()}
    with Board(given.db) as board, tempfile.TemporaryDirectory() as name:
        for language, articles in data.items():
            (folder := Path(name, language)).mkdir()
            for number, article in enumerate(articles):
                text = "\n\n".join(each["context"] for each in article["paragraphs"])
                (folder / f"{number}.txt").write_text(text, encoding="utf-8")
            board.library(language).add(folder, embedding_model=given.embedding_model)
        for asked, written in itertools.product(LANGUAGES, repeat=2):
            library, answers, found = board.library(written), questions(data[written]), []
            for key, each in questions(data[asked]).items():
                answer = "".join(answers[key]["answers"][0]["text"].split())
                hits = library.search(each["question"], limit=5)
                found.append(any(answer in "".join(hit.text.split()) for hit in hits))
            halves = ", ".join(f"{sum(half) / len(half):.1%}" for half in (found[::2], found[1::2]))
            print(
                f"asked in {asked}, sources in {written}: {sum(found) / len(found):.1%} ({halves})"
            )


if __name__ == "__main__":
    main()
