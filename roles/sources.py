"""The sources of the ready teams."""

from collections.abc import Mapping

from blackboard import Context
from blackboard.sources.collection import Collection
from blackboard.sources.corpus import Corpus
from blackboard.sources.intake import SAMPLES, intake
from blackboard.sources.source import Source, key_of

__all__ = ["SAMPLES", "Source", "by_ref", "intake", "key_of"]


def by_ref(sources: Mapping[str, Source] | None, ctx: Context) -> Corpus:
    """Return a job's sources under their exact versions, which is how a citation names them."""
    return ctx.sources if ctx.run_id else Corpus(Collection.of(sources or {}))
