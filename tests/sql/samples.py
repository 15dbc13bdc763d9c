"""The .sql files of this folder."""

from functools import cache
from pathlib import Path

from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema.replay import replayed
from shardjoin.rewriter.sql import parse, split
from shardjoin.semantics.settings import Settings


def samples(name):
    return split((Path(__file__).parent / name).read_text("utf-8"))


@cache
def lenient_scope():
    """What `shardjoin check` makes of schema.sql."""
    scope = Scope(Catalog(), Topology(), "default", Settings(), lenient=True)
    for source in samples("schema.sql"):
        scope = replayed(parse(source), scope)
    return scope
