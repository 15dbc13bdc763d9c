"""The optimizer: rules from a logical plan to a cheaper one that gives the same rows.

Each rule is a module with one function of its own name. They run once each, in the order of
`RULES`. A rule that is unsure changes nothing. tests/planner/rules/ has a file for each, with
plans where it fires and plans where it must not.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter, Limit, Project
from shardjoin.plan.rules.aggregate_below_join import aggregate_below_join
from shardjoin.plan.rules.context import Rule, RuleContext
from shardjoin.plan.rules.drop_empty_branches import drop_empty_branches
from shardjoin.plan.rules.drop_needless_distinct import drop_needless_distinct
from shardjoin.plan.rules.drop_needless_sorts import drop_needless_sorts
from shardjoin.plan.rules.flatten_joins import flatten_joins
from shardjoin.plan.rules.inline_single_readers import inline_single_readers
from shardjoin.plan.rules.keep_order_through_joins import keep_order_through_joins
from shardjoin.plan.rules.outer_to_inner import outer_to_inner
from shardjoin.plan.rules.prune_columns import prune_columns
from shardjoin.plan.rules.push_filters import push_filters
from shardjoin.plan.rules.push_keys_below_aggregate import push_keys_below_aggregate
from shardjoin.plan.rules.reduce_collected import reduce_collected
from shardjoin.plan.rules.share_repeated import share_repeated
from shardjoin.plan.rules.share_states import share_states
from shardjoin.plan.signature import Signatures

RULES: tuple[Rule, ...] = (
    inline_single_readers,  # first, since no filter passes a shared node
    reduce_collected,
    drop_needless_sorts,
    keep_order_through_joins,
    drop_needless_distinct,
    outer_to_inner,
    flatten_joins,
    push_filters,
    drop_empty_branches,
    share_repeated,
    prune_columns,  # the rest need estimates, and leave no unused column
    push_keys_below_aggregate,
    aggregate_below_join,
    share_states,
)
# The others need a join, a grouping, a sort or a union, and would only slow a point query down.
_FOR_PLAIN_READS = (push_filters, prune_columns)


@dataclass(frozen=True)
class Optimized:
    steps: tuple[Node, ...]  # the plan as it was given, then after each rule

    @property
    def root(self) -> Node:
        return self.steps[-1]

    def fired(self) -> list[str]:
        """The names of the rules that changed the plan."""
        of = Signatures().of
        changes = zip(RULES, pairwise(self.steps), strict=True)
        return [rule.__name__ for rule, (before, after) in changes if of(before) != of(after)]


def optimize(root: Node, context: RuleContext) -> Optimized:
    steps = [root]
    is_plain = all(isinstance(n, Project | Filter | Limit) or not n.inputs for n in root.walk())
    for rule in RULES:
        applies = not is_plain or rule in _FOR_PLAIN_READS
        steps.append(rule(steps[-1], context) if applies else steps[-1])
    return Optimized(tuple(steps))
