"""Finds and fixes unsafe or slow joins in SQL that is meant for a real ClickHouse cluster.

ClickHouse gives no error when a distributed join loses or repeats rows, and what it does differs
between releases. So a query is judged once for each way in which they treat it (releases.py,
faults.py). A fix is a few edits to the user's own text, and must be right on them all (review.py).
"""
