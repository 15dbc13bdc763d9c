"""What ClickHouse means, in plain Python: errors, settings, types and functions. Internal."""

import sys

# Parsing, planning and pickling recurse over a query. The limits in rewriter/sql bound its depth,
# and this leaves room for the deepest that they let through, in every process that meets one.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
