"""Matching the names in a file to a table's columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from shardjoin.formats.input.options import ReadOptions
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import Column


def simplified(name: str) -> str:
    """`Customer ID`, `customer_id` and `customerId` are one name."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


class ColumnNames:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.ids = [column.id for column in columns]
        counts = Counter(map(simplified, self.ids))
        self._loose = {simplified(id_): id_ for id_ in self.ids if counts[simplified(id_)] == 1}
        self._exact = set(self.ids)

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._loose.get(simplified(name))

    def unknown(self, name: str, options: ReadOptions) -> Error:
        hint = near(name, self.ids) or f". Its columns are {', '.join(self.ids[:20])}"
        remedy = ". --skip-unknown-columns leaves such columns out" if options.tidy else ""
        message = f"The table has no column {name[:200]}{hint}{remedy}"
        return Error(Code.NO_SUCH_COLUMN_IN_TABLE, message)


def match(
    names: Sequence[str], columns: Sequence[Column] | None, options: ReadOptions
) -> dict[str, int]:
    """For each column that the file has, its position there. With no columns given, all."""
    known = ColumnNames(columns or ())
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        id_ = name if columns is None else known.find(name)
        if id_ is not None and id_ != name and id_ in names:
            id_ = None  # another field has the very name
        if id_ in positions:
            raise Error(Code.DUPLICATE_COLUMN, f"Column {id_} is given twice")
        if id_ is not None:
            positions[id_] = position
        elif name and not options.skip_unknown:
            raise known.unknown(name, options)
    if names and not positions:
        error = known.unknown(names[0], ReadOptions())
        if len(names) == 1 < len(known.ids) and options.delimiter:
            error.message += options.layout_advice
        raise error
    if missing := [id_ for id_ in known.ids if id_ not in positions]:
        options.notify(f"no column {', '.join(missing)}; the default is stored")
    return positions
