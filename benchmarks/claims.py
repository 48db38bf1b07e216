"""Counts the claims of a WiCE file that `check_claim` refuses, by their label.

python -m benchmarks.claims wice/data/entailment_retrieval/claim/test.jsonl
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from blackboard.roles.citations import check_claim


def quotations(case: dict) -> dict[str, list[str]]:
    """Three ways to cite a claim's evidence. Each sentence is one quotation."""
    page, sets = case["evidence"], case["supporting_sentences"] or [[]]
    return {
        "first supporting set": [page[index] for index in sets[0]],
        "all supporting sets": [page[index] for index in sorted(set().union(*sets))],
        "whole page": page,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    total, refused = Counter(), {}
    for line in parser.parse_args().file.read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        label = "supported" if case["label"] == "supported" else "other"
        total[label] += 1
        for way, cited in quotations(case).items():
            refused.setdefault(way, Counter())[label] += bool(check_claim(case["claim"], *cited))
    for way, counts in refused.items():
        shares = [f"{counts[label]} of {total[label]} {label}" for label in ("supported", "other")]
        print(f"{way}: refused {', '.join(shares)}")


if __name__ == "__main__":
    main()
