"""GROUP BY and DISTINCT, over rows that may lie on many shards and may not fit in memory.

The grouper gives each row its group's number. An aggregate is a recipe: a few states, each with a
running value for every group, and a way to finish them. A state can be exported and merged, which
is all that an exchange, a spill and a stored AggregateFunction need.

    rows ──grouper──▶ group numbers ──add──▶ states ──result, finish──▶ values
                                             │    ▲
                                      export ▼    │ merge
                                   an exchange, a spill file, or bytes in a table
"""
