"""ClickHouse's grammar: functions that read from a `TokenCursor` and build sqlglot's nodes.

sqlglot's own parser reads the union of many dialects and normalises what it reads. These rules
read ClickHouse alone, keep what was typed, and note where, so that `check --fix` can edit the
user's text in place. Each module imports only those to its left:

    cursor ← operators ← calls ← operands
                         calls ← tables ← queries ← columns ← storage ← alter, definitions
                                                    commands ← statements

SQL is recursive in two places: an operator holds operands, and an operand may hold a query. Those
two rules reach their callers through the cursor (`Recursion`), so no module imports in a circle.
"""
