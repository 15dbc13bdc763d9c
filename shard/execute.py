"""`run`, with every operator registered."""

import shard.aggregate.operator
import shard.exchange.work
import shard.join.operator
import shard.operators.fill
import shard.operators.limits
import shard.operators.rows
import shard.operators.sources
import shard.sort.operator
import shard.storage.operators
import shard.window.operator  # noqa: F401
from shard.dispatch import run

__all__ = ["run"]
