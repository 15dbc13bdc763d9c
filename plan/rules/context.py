"""What a rule is given besides the plan."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

from shardjoin.plan.estimates import Estimates
from shardjoin.plan.node import ChangeExpr, Node
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.wording import shortened


@dataclass(frozen=True)
class RuleContext:
    fold: ChangeExpr  # computes the constants in an expression
    estimates: Estimates
    _serial: count[int] = field(default_factory=lambda: count(1), kw_only=True)

    def column_for(self, expr: Expr, name: str | None = None) -> Column:
        """A new column. No id of the resolver's has `#p`."""
        label = shortened(re.sub(r"#p?\d+", "", name or str(expr)).replace("#", ""))
        return Column(f"{label}#p{next(self._serial)}", expr.type)


Rule: TypeAlias = Callable[[Node, RuleContext], Node]
