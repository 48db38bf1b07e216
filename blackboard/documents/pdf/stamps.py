"""Tells an upright watermark or stamp from the text of its page."""

import bisect
import re
from collections import Counter

from blackboard.documents.pdf.characters import Run, word_box
from blackboard.documents.pdf.visibility import contrast

_WORDS = re.compile(
    r"\W*(?:draft|confidential|(?:uncontrolled |file )?copy|do not (?:copy|distribute)|sample|void"
    r"|approved|received|paid|internal(?: use only)?"
    r"|机 ?密|绝 ?密|草 ?稿|样 ?本|内部资料|副 ?本)\W*",
    re.IGNORECASE,
)


def without(runs: list[Run]) -> list[Run]:
    """Return the runs that are none. One is larger than the text, or of another colour."""
    if not runs:
        return runs
    usual = sorted(run.size for run in runs)[len(runs) // 3]
    ink = Counter(run.colour for run in runs).most_common(1)[0][0]
    plain = [run for run in runs if run.colour == ink and run.size < 1.5 * usual]
    plain.sort(key=lambda run: run.baseline)
    if len(plain) == len(runs):
        return runs
    baselines = [run.baseline for run in plain]

    def is_stamp(run: Run) -> bool:
        if run.size >= 1.5 * usual and _looks_like_one(run, is_coloured=run.colour != ink):
            return True
        if run.size < 1.5 * usual and (run.colour == ink or run.size < usual):
            return False
        top, foot = run.baseline - 0.7 * run.size, run.baseline + 0.6 * usual
        level = plain[bisect.bisect(baselines, top) : bisect.bisect(baselines, foot)]
        return _lies_across(run, level)

    return [run for run in runs if not is_stamp(run)]


def _text(run: Run) -> str:
    return " ".join(word[0] for word in run.words)


def _looks_like_one(run: Run, is_coloured: bool) -> bool:
    is_grey = max(run.colour[:3]) - min(run.colour[:3]) < 20
    is_faint = run.colour[3] < 150 or (is_grey and run.size > 28 and 5 < contrast(run.colour) < 90)
    text = _text(run)
    return is_faint or bool(_WORDS.fullmatch(text) and (is_coloured or not text.istitle()))


def _lies_across(run: Run, level: list[Run]) -> bool:
    box, text = word_box(run, 0, -1), _text(run)
    under = (each for each in level if _text(each) != text)  # else it is its shadow
    shared = sum(max(0, min(box.right, e.rights[-1]) - max(box.left, e.lefts[0])) for e in under)
    return len(text) > 2 and shared > 0.5 * (box.right - box.left)
