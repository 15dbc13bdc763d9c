import pyarrow as pa
import pytest

import shardjoin
from shardjoin.coordinator.planner.cache import Compiled

ROWS = 40_000
TABLES = {
    "orders": ("id Int64, customer Int64, product Int64, amount Int64", "customer"),
    "payments": ("id Int64, customer Int64, product Int64, amount Int64", "customer"),
    "clicks": ("id Int64, customer Int64, product Int64, amount Int64", "rand()"),
    "views": ("id Int64, customer Int64, product Int64, amount Int64", "id"),
    "products": ("id Int64, price Int64", "id"),
}


@pytest.fixture(autouse=True)
def _plan_afresh(request, monkeypatch):
    """A kept plan would not show what a test has patched in the planner."""
    if "keeps_plans" not in request.fixturenames:
        monkeypatch.setattr(Compiled, "can_be_kept", False)


@pytest.fixture
def keeps_plans():
    pass


@pytest.fixture(scope="module")
def shop():
    """Four equal tables on four shards, and `products` with a thousandth of their rows."""
    with shardjoin.connect(shards=4, runtime="inline") as db:
        for name, (columns, key) in TABLES.items():
            db.query(f"CREATE TABLE {name}_local ({columns}) ENGINE = MergeTree ORDER BY id")
            db.query(
                f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed(shop, default, {name}_local, {key})"
            )
        ids = range(ROWS)
        facts = pa.table(
            {
                "id": ids,
                "customer": [n * 7919 % 39_989 for n in ids],
                "product": [n // 7 % 40 for n in ids],
                "amount": [n % 100 for n in ids],
            }
        )
        for name in ("orders", "payments", "clicks", "views"):
            db.insert(name, facts)
        db.insert("products", {"id": range(40), "price": range(100, 140)})
        yield db
