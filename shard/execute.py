"""`run`, with every operator registered."""

import shardjoin.shard.aggregate.operator
import shardjoin.shard.exchange.work
import shardjoin.shard.join.operator
import shardjoin.shard.operators.copies
import shardjoin.shard.operators.fill
import shardjoin.shard.operators.limit_by
import shardjoin.shard.operators.limits
import shardjoin.shard.operators.rows
import shardjoin.shard.operators.scalars
import shardjoin.shard.operators.sources
import shardjoin.shard.sort.operator
import shardjoin.shard.storage.merging
import shardjoin.shard.storage.scan
import shardjoin.shard.storage.writing
import shardjoin.shard.window.operator  # noqa: F401
from shardjoin.shard.dispatch import run

__all__ = ["run"]
