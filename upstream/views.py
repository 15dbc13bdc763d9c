"""Whether a view's query may be run in the view's place.

Both routes do so to make a join in a view exact. The server then never sees the view's name, and so
applies neither its grants nor its row policies, nor the rights of its definer.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.sql import qualified_name
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.survey import Survey

Ask: TypeAlias = Callable[[str, Mapping[str, str]], Sequence[Sequence[str]]]

_HAS_EXPLAIN = (20, 6)
_OTHER_RIGHTS = re.compile(r"\bSQL SECURITY (DEFINER|NONE)\b")
_ANY_JOIN = {"distributed_product_mode": "allow"}
# Recent releases leave steps out of a plan unless told otherwise, and older ones lack the words.
_EVERY_STEP = ("optimize = 0, compact = 0, pretty = 0, actions = 0", "optimize = 0")
_VIEWS_OWN_STEP = "Expression (Convert VIEW subquery result"


def why_closed(name: TableName, survey: Survey, ask: Ask, use: str = "") -> str:
    """Or "" if it is open. `ask` runs as the client. `use` is the call, for one with parameters."""
    if _OTHER_RIGHTS.search(survey.definitions[name]):
        return f"view {name} runs with other rights than its reader's"
    if "'[HIDDEN]'" in survey.definitions[name]:
        return f"view {name} holds a secret that the server hides"
    try:
        is_filtered = _is_filtered(name, use, survey, ask)
    except Refusal as refusal:
        return f"view {name} cannot be read ({refusal.name})"
    if is_filtered is None:
        reason = "the gateway's user needs SHOW ROW POLICIES to tell"
        return f"view {name} may have a row policy: {reason}"
    return f"view {name} has a row policy" * is_filtered


def _is_filtered(name: TableName, use: str, survey: Survey, ask: Ask) -> bool | None:
    """The client's own plan tells best: a policy is a step above those of the view's query."""
    source = use or qualified_name(name)
    for options in _EVERY_STEP if survey.facts.release >= _HAS_EXPLAIN else ():
        try:
            plan = ask(f"EXPLAIN {options} SELECT * FROM {source}", _ANY_JOIN)
        except Refusal as refusal:
            if refusal.is_denial:
                raise
            continue
        steps = [row[0].strip() for row in plan]
        with suppress(StopIteration):
            own = next(at for at, step in enumerate(steps) if step.startswith(_VIEWS_OWN_STEP))
            return not all(step.startswith("Expression") for step in steps[:own])
    ask(f"DESCRIBE {qualified_name(name)}", {})  # a read-only user may not set the mode
    return None if survey.row_policies is None else survey.has_row_policy(name)
