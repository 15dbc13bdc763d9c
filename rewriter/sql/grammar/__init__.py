"""ClickHouse's grammar, as rules on a subclass of sqlglot's parser that build sqlglot's nodes.

sqlglot's own rules read the union of many dialects and normalise what they read. These read
ClickHouse alone, keep what was typed, and note where. Each module extends the one before:
cursor, operators, operands, calls, tables, queries, columns, definitions, statements.
"""
