"""ClickHouse's native protocol. A connection is a session, and runs one statement at a time.

client                                     server
Hello, quota key                       ─▶  Hello
Query, external tables, an empty block ─▶  a block of no rows, with the names and types
  SELECT: perhaps Cancel               ◀─  blocks, Progress, Totals, ProfileInfo
  INSERT: blocks, then an empty one    ─▶  ProfileEvents for each
                                       ◀─  EndOfStream or Exception

No packet gives its length. So after one that cannot be read, the connection is closed.
"""
