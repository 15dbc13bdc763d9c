"""Results in the hands of other libraries."""

from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

SQL = "SELECT number AS n, toString(number) AS s FROM numbers(3) SETTINGS max_block_size = 2"


@pytest.mark.parametrize("way", ["query", "stream"])
@pytest.mark.parametrize("consumer", [pa.table, pl.DataFrame, pd.DataFrame.from_arrow])
def test_the_arrow_stream(db, way, consumer):
    table = pa.table(consumer(getattr(db, way)(SQL)))
    assert table.to_pydict() == {"n": [0, 1, 2], "s": ["0", "1", "2"]}


def test_a_parser_finds_the_values_in_the_html_table(db):
    table = ElementTree.fromstring(
        db.query("SELECT '</td>&amp;' AS `<b>`, NULL AS n")._repr_html_()
    )
    rows = [[cell.text for cell in row] for row in table.iter("tr")]
    assert rows == [["<b>", "n"], ["String", "Nullable(Nothing)"], ["</td>&amp;", "NULL"]]
