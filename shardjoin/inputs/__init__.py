"""Finds the SQL in the files that a team keeps, for `check`.

Little of it is plain SQL. It sits in a JSON string, holds placeholders, or comes out of a
template. Each reader here gives excerpts: SQL that parses, with the way back to the file, so that
a finding points at the user's own text and a fix edits only what maps back exactly.

    dashboard.json ─unescape→ panel's text ─expand macros→ SQL
    model.sql ─dbt compile→ SQL
    report.sql ─fill placeholders→ SQL
"""
