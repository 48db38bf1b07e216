"""All that code can check of an article, and the publisher, which takes what has passed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from blackboard import All, BlackboardError, Context, Instruction, role
from blackboard.roles import checks, citations, lines, places, references
from blackboard.roles.artifacts import Article, Brief, Outline, Problem, reason
from blackboard.roles.content import writing
from blackboard.roles.content.artifacts import CitationReport, EditLog, FactSheet, digest
from blackboard.roles.content.manuscript import fingerprint, followed, with_quotations
from blackboard.roles.guidance import BannedWords, Publishing
from blackboard.roles.publisher import Final, publish
from blackboard.roles.sources import Source, by_ref
from blackboard.text import disputes, lengths

_NOT_BY_CODE = "The references and closing notes were changed here, and no check can vouch for it."


def length_range(brief: Brief, outline: Outline, sheet: FactSheet, log: EditLog) -> tuple[int, int]:
    """Return the length that the sources and the model allow, and the one that was planned."""
    allowed = sum(writing.section_lengths(brief, outline, sheet))
    return allowed // 2 if log.is_cut_down else allowed, sum(outline.lengths(brief.length))


@dataclass
class Rules:
    brief: Brief
    sources: Mapping[str, Source]
    banned: BannedWords | None
    instructions: list[str]
    length: tuple[int, int] | None  # none once a person has decided it

    def problems(self, article: Article) -> list[Problem]:
        body, lookup = references.split(article.body)[0], places.in_sources(self.sources)
        cited, paragraphs = citations.used(body, article.citations), checks.paragraphs(body)
        given, prose = checks.given_in(self.brief, self.instructions), " ".join(paragraphs)
        extras = [article.title, article.summary, *article.tags, *article.pictures]
        problems = [
            *citations.false_ones(body, cited, lookup),
            *citations.unsourced(body, places.widened(cited, lookup), given, self.sources),
            *(p for each in extras for p in citations.check_claim(each, given, body)),
            *checks.complete(article),
            *checks.headings(body),
            *checks.repeats(paragraphs),
        ]
        for markdown in (body, "\n".join(extras)):
            problems += checks.markup(markdown)
            problems += checks.banned(markdown, self.banned.words if self.banned else [])
        if not self.instructions:  # which may ask for another language
            problems += self._language(article, prose)
        if self.length:
            nearest = min(max(lengths.length(prose), self.length[0]), self.length[1])
            problems += checks.length(prose, nearest, checks.LENGTH_TOLERANCE)
        if not prose or (self.sources and not cited):
            problems.append(Problem.overall("It cites none of its sources.", "Use the units."))
        return problems

    def _language(self, article: Article, prose: str) -> Iterator[Problem]:
        yield from checks.language(prose, self.brief.language)
        for name in ("summary", "tags", "pictures"):
            said = " ".join(each) if isinstance(each := getattr(article, name), list) else each
            for found in checks.language(said, self.brief.language, leeway=0.3):
                yield found.model_copy(update={"place": f"The {name}"})


def conclude(problems: list[Problem], article: Article, log: EditLog, ctx: Context) -> bool:
    """Reject an article for its problems, if it has any. Return whether it had.

    A sentence on which a person has overruled the judges is not objected to again. The editor
    leaves a person's other sentences alone, so those are for a person to rule on.
    """
    body = references.split(article.body)[0] if log.by_person and problems else ""
    said = lines.parse(body, article.citations)
    known, open_ones = disputes.Sentences(line.plain for line in said), {}
    for problem in problems:
        named = [said[n] for n in known.named_by(str(problem))]
        if not named or not {*map(with_quotations, named)} <= {*log.vouched}:
            open_ones[str(problem)] = bool(named) and {*map(fingerprint, named)} <= {*log.by_person}
    if open_ones:
        decide = ctx.escalate if all(open_ones.values()) else ctx.reject
        decide(reason(each for each in problems if str(each) in open_ones))
    return bool(open_ones)


@role(judges=Article)
def checker(
    article: Article,
    log: EditLog,
    brief: Brief,
    outline: Outline,
    sheet: FactSheet,
    sources: All[Source] | None,
    instructions: All[Instruction] | None,
    banned: BannedWords | None,
    publishing: Publishing | None,
    ctx: Context,
) -> CitationReport:
    """Checks it against the sources themselves, whoever wrote it."""
    given, orders = by_ref(sources, ctx), [each.text for each in (instructions or {}).values()]
    is_theirs = orders or log.is_edited or digest(article) != log.article
    length = None if is_theirs else length_range(brief, outline, sheet, log)
    as_given = citations.used(references.split(article.body)[0], article.citations)
    if any(each.source not in given for each in article.citations):  # a person has kept it
        moved = [followed(each, given) or each for each in article.citations]
        article = article.model_copy(update={"citations": moved})
    problems = Rules(brief, given, banned, orders, length).problems(article)
    problems += _end_matter(article, given, log, bool(publishing and publishing.ai_label))
    body, lookup = references.split(article.body)[0], places.in_sources(given)
    cited = citations.used(body, article.citations)
    if not conclude(problems, article, log, ctx):
        ctx.approve(
            f"Checked by code against the sources. Quotations at their places: {len(cited)}. "
            "Every figure has a source, and the length, language and wording are in order."
        )
    widened = places.widened(cited, lookup)
    return CitationReport(
        checked=len(cited),
        false=list(map(str, citations.false_ones(body, cited, lookup))),
        widened=[] if widened == as_given else widened,
    )


def _end_matter(
    article: Article, sources: Mapping[str, Source], log: EditLog, ai_label: bool
) -> Iterator[Problem]:
    """No other check reads it, so it must be what code would write. An unused entry may go."""
    body, found = references.split(article.body)
    whole = references.appended(
        body, article.citations, sources, ai_label=ai_label, names=log.names
    )
    usual = references.split(whole)[1].splitlines()
    given = [line.strip() for line in found.splitlines()]
    for line in (each for each in given if each and each not in usual):
        yield Problem.at(
            line, _NOT_BY_CODE, "Undo that, or keep this version to publish it as it is."
        )
    marked = {number for claim in citations.claims(body) for number in claim.numbers}
    listed = references.entries(found)
    for line in filter(None, usual):
        numbers = references.entries(line).keys()
        if (numbers & marked) - listed.keys() if numbers else line not in given:
            yield Problem.at(line, "It is missing from the end of the article.", "Put it back.")


@role
def publisher(article: Article, report: CitationReport, ctx: Context) -> Final:
    """A person may overrule any judge, but cannot approve a quotation into its source."""
    if report.false:
        raise BlackboardError(
            f"A false citation is never published. {report.false[0]} To mend the article, use "
            "`edit`; to have the editor do so and keep the rest, use `redo`."
        )
    final = publish(article)
    final.citations = report.widened or final.citations
    if any(each.is_by_person for each in ctx.inputs_of(Article)):
        final.changes = []  # they were the editor's, to an earlier version
    return final
