"""A distributed query rewriter and sharded join coordinator for ClickHouse SQL."""
