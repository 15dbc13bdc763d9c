"""The table of answers in docs/modes.md is what the modes give."""

import re
from pathlib import Path

import pytest

import shardjoin

PAGE = (Path(__file__).parents[1] / "docs" / "modes.md").read_text("utf-8")
SCHEMA, QUERIES = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("mode", ["auto", "deny", "local", "global", "allow"])
def test_the_documented_answers(db, mode):
    db.script(SCHEMA)

    def answer(sql):
        try:
            rows = db.query(sql, {"distributed_product_mode": mode}).rows()
        except shardjoin.Error as error:
            return f"error {error.code}"
        return ", ".join(f"{name} {customer}" for name, customer in rows)

    assert f"| `{mode}` | {' | '.join(map(answer, QUERIES.splitlines()))} |" in PAGE
