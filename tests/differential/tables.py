"""Small tables with what breaks distributed joins: NULLs, duplicates, zeros, empty shards."""

from dataclasses import dataclass

from hypothesis import strategies as st

NAMES = ("t0", "t1", "t2")
# The same key is listed more than once, so that tables are often sharded alike.
SHARDING_KEYS = (
    *("k", "k", "k", "k", "cityHash64(k)", "cityHash64(k)", "j", "rand()", "intHash32(j)"),
    *("sipHash64(s)", "cityHash64(k, j)", "k + j", "k % 3", "ifNull(n, 0)"),
)
KEY_TYPES = ("Int64", "Int64", "Int64", "Int32", "Int8", "UInt8", "UInt32")
STRINGS = ("''", "'a'", "'b'", "'ab'", "'a string of more than sixteen bytes'")


@dataclass(frozen=True)
class Table:
    name: str
    key_type: str
    sharding_key: str
    order_by: str
    inserts: tuple[tuple[str, str], ...]  # the suffix of the table written to, and the rows

    @property
    def structure(self):
        return f"k {self.key_type}, j Int32, n Nullable(Int32), s String, v Int32"

    def statements(self):
        yield f"CREATE TABLE {self.name}_local ({self.structure}) ENGINE = MergeTree ORDER BY {self.order_by}"
        yield f"CREATE TABLE {self.name} AS {self.name}_local ENGINE = Distributed(test, currentDatabase(), {self.name}_local, {self.sharding_key})"
        for suffix, rows in self.inserts:
            yield f"INSERT INTO {self.name}{suffix} VALUES {rows}"

    def on_one_node(self):
        rows = ", ".join(rows for _, rows in self.inserts) or "(0, 0, 0, '', 0)"
        limit = "" if self.inserts else " LIMIT 0"
        return f"{self.name} AS (SELECT * FROM values('{self.structure}', {rows}){limit})"


@st.composite
def tables(draw, stray_rows=True):
    """Three tables of one shape. `v` is unique in each."""
    random = draw(st.randoms(use_true_random=True))
    sparse = draw(st.booleans())  # far-apart keys take a hash table, close ones a direct one
    shared = draw(st.sampled_from(SHARDING_KEYS))
    made = []
    for name in NAMES:
        key_type = draw(st.sampled_from(KEY_TYPES))
        count = random.choice((0, 1, 3, 6, 8, 10, 10, 12, 12, 16, 16, 24))
        rows = _rows(random, count, key_type, sparse)
        cut = draw(st.sampled_from((count, count, count // 2)))
        second = draw(st.sampled_from(("", "", "_local"))) if stray_rows else ""
        batches = (("", rows[:cut]), (second, rows[cut:]))
        inserts = tuple((suffix, ", ".join(batch)) for suffix, batch in batches if batch)
        key = draw(st.one_of(st.just(shared), st.sampled_from(SHARDING_KEYS)))
        order_by = draw(st.sampled_from(("k", "tuple()", "(j, k)", "s")))
        made.append(Table(name, key_type, key, order_by, inserts))
    return tuple(made)


def _rows(random, count, key_type, sparse):
    numbers = [0, 0, 1, 1, 2, 3, 4, 5, -1, -2] + [2_000_000_011, -70_001] * sparse
    keys = [n for n in numbers if n >= 0 or key_type.startswith("Int")]
    keys = [n for n in keys if abs(n) < 128 or not key_type.endswith("8")]
    pick = random.choice
    return [
        f"({pick(keys)}, {pick(numbers)}, {pick([*numbers, *['NULL'] * 3])}, {pick(STRINGS)}, {v})"
        for v in random.sample(range(-3, 30), count)
    ]
