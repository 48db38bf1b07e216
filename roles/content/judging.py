"""The judges of a section: code before and after the editor, and then two models beside it."""

from collections.abc import Iterator

from blackboard import Context, Each, role
from blackboard.roles import checks, citations, guidance, places, quotations, text
from blackboard.roles.artifacts import Brief, Problem, ReviewReport, reason
from blackboard.roles.content import prompts, replies, writing
from blackboard.roles.content.artifacts import (
    Cited,
    Draft,
    Evidence,
    Polished,
    Support,
    SupportReport,
)
from blackboard.roles.guidance import BannedWords, StyleGuide
from blackboard.roles.passages import quotation
from blackboard.text import sentences

# One section may be further off than the whole, since others often make up for it.
_SECTION_TOLERANCE = 0.35
_SAME_SENTENCE = 0.7
_OPINION = "A model's opinion:"


def _checked(
    section: Cited, brief: Brief, evidence: Evidence, banned: BannedWords | None
) -> list[Problem]:
    paragraphs = checks.paragraphs(section.text)
    prose, lookup = " ".join(paragraphs), places.among(evidence.passages.values())
    return [
        *checks.language(prose, brief.language),
        *citations.false_ones(section.text, section.citations, lookup),
        *citations.unsourced(
            section.text, places.widened(section.citations, lookup), checks.given_in(brief)
        ),
        *checks.length(prose, evidence.length, _SECTION_TOLERANCE),
        *checks.markup(section.text),
        *checks.headings(section.text),
        *checks.banned(section.text, banned.words if banned else []),
        *checks.repeats(paragraphs),
    ]


def _conclude(problems: list[Problem], section: Cited, ctx: Context) -> None:
    if problems:
        ctx.reject(reason(problems))
    else:
        ctx.approve(
            f"Checked by code. Quotations at their places: {len(section.citations)}. Every figure "
            "has a source, and the length, language and wording are in order."
        )


@role(judges=Draft)
def checker(
    draft: Each[Draft],
    evidence: Each[Evidence],
    brief: Brief,
    banned: BannedWords | None,
    ctx: Context,
) -> None:
    _conclude(_checked(draft, brief, evidence, banned), draft, ctx)


@role(judges=Polished)
def proofreader(
    polished: Each[Polished],
    draft: Each[Draft],
    evidence: Each[Evidence],
    brief: Brief,
    banned: BannedWords | None,
    ctx: Context,
) -> None:
    problems = [*_checked(polished, brief, evidence, banned), *_lost_marks(draft, polished)]
    _conclude(problems, polished, ctx)


def _lost_marks(draft: Draft, polished: Polished) -> Iterator[Problem]:
    """A claim without its mark would escape the fact checker."""
    cited = {claim.sentence for claim in citations.claims(polished.text)}
    kept = {each.number for each in polished.citations}
    bare = [s.strip() for p in checks.paragraphs(polished.text) for s in sentences(p)]
    for claim in citations.claims(draft.text):
        words = set(text.words(claim.sentence))
        for sentence in () if kept.intersection(claim.numbers) else bare:
            shared = words.intersection(text.words(sentence))
            if sentence not in cited and len(shared) > _SAME_SENTENCE * len(words):
                yield Problem.at(sentence, "It has lost its citation.", f"Keep {claim.numbers}.")
                break


@role(judges=Polished, asks=True)
async def fact_checker(
    polished: Each[Polished], draft: Each[Draft], evidence: Each[Evidence], ctx: Context
) -> SupportReport:
    claims = citations.claims(polished.text)
    if not claims:
        ctx.approve("It cites nothing, so no model was asked.")
        return SupportReport(findings=[])
    whole = places.widened(polished.citations, places.among(evidence.passages.values()))
    passages = {
        name: quotation(passage)
        for name, passage in evidence.passages.items()
        if any(
            (cited.source, cited.place) == (passage.source, passage.place)
            and quotations.stands_in(cited.quote, quotation(passage))
            for cited in whole
        )
    }
    asked = [
        {
            "claim": number,
            "sentence": claim.sentence,
            "quotations": [c.quote for c in whole if c.number in claim.numbers],
        }
        for number, claim in enumerate(claims, 1)
    ]
    show = {"claims": asked, "passages": list(passages.values())}
    reply = await ctx.ask(replies.findings_on(len(claims)), prompts.FACT_CHECKER, show=show)
    findings = [
        Support(sentence=sentence, citations=numbers, supported=said.supported, reason=said.reason)
        for (sentence, numbers), said in zip(
            claims, sorted(reply.findings, key=lambda each: each.claim), strict=True
        )
    ]
    if unsupported := [each for each in findings if not each.supported]:
        fix = "Say only what the quotation does."
        problems = [
            Problem.at(e.sentence, f"It is not supported. {e.reason}", fix) for e in unsupported
        ]
        drafted = citations.claims(draft.text)
        is_writers = any((each.sentence, each.citations) in drafted for each in unsupported)
        # The editor sees no sources, so what it fails to mend at once is for the writer.
        send_to = Draft if is_writers or ctx.round > 1 else None
        ctx.reject(f"{_OPINION} {reason(problems)}", send_to=send_to)
    else:
        ctx.approve(f"{_OPINION} each quotation supports the sentence that cites it.")
    return SupportReport(findings=findings)


@role(judges=Polished, asks=True)
async def reviewer(
    polished: Each[Polished],
    draft: Each[Draft],
    evidence: Each[Evidence],
    brief: Brief,
    guide: StyleGuide | None,
    ctx: Context,
) -> ReviewReport:
    """Its model sees no source."""
    texts = {"draft": draft.text, "polished": polished.text}
    show = writing.task(brief, evidence) | guidance.shown(guide, None) | texts
    review = await ctx.ask(replies.Review, prompts.REVIEWER, show=show)
    ctx.confidence = review.confidence
    if review.verdict == "unsure":
        ctx.escalate(f"The reviewer is unsure. {reason(review.problems)}".strip())
    elif review.problems:
        to_writer = any(problem.to == "writer" for problem in review.problems)
        ctx.reject(reason(review.problems), send_to=Draft if to_writer else None)
    else:
        ctx.approve(f"{_OPINION} it is fit to publish.")
    length = text.length(" ".join(checks.paragraphs(polished.text)))
    return ReviewReport(problems=review.problems, length=length)
