"""What the SQL here has: its settings and functions."""

from __future__ import annotations

from shardjoin.coordinator.system_tables.registry import Rows, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.resolve import CONTEXT_FUNCTIONS
from shardjoin.semantics.aggregates import all_aggregates
from shardjoin.semantics.functions import all_functions
from shardjoin.semantics.settings import describe
from shardjoin.semantics.types import STRING, UINT8


@system_table("one", dummy=UINT8)
def _one(server: ServerView) -> Rows:
    return [(0,)]


@system_table(
    "settings",
    name=STRING,
    value=STRING,
    changed=UINT8,
    readonly=UINT8,
    type=STRING,
    default=STRING,
)
def _settings(server: ServerView) -> Rows:
    locked = server.session.settings.readonly == 1
    for setting in describe(server.settings):
        readonly = locked or setting.type == "Fixed"  # a client sends no setting that is marked so
        yield setting.name, setting.value, setting.changed, readonly, setting.type, setting.default


@system_table("functions", name=STRING, is_aggregate=UINT8, case_insensitive=UINT8, alias_to=STRING)
def _functions(server: ServerView) -> Rows:
    known = [(f.name, False, f.any_case, f.aliases) for f in all_functions()]
    known += [(name, False, False, ()) for name in CONTEXT_FUNCTIONS]
    known += [(f.name, True, f.any_case, f.aliases) for f in all_aggregates()]
    for name, is_aggregate, any_case, aliases in known:
        yield name, is_aggregate, any_case, ""
        yield from ((alias, is_aggregate, any_case or is_aggregate, name) for alias in aliases)
