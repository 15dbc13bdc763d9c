"""Tables, frames and memtables through ibis."""

import os

import ibis
import pandas as pd

connection = ibis.clickhouse.connect(host="127.0.0.1", port=int(os.environ["HTTP_PORT"]))
assert connection.list_tables() == ["all_t", "t"]
assert "default" in connection.list_databases()

connection.insert("all_t", pd.DataFrame({"id": [1, 2, 3], "name": ["Ada", "Bo", "Bo"]}))
people = connection.table("all_t")
counts = people.group_by("name").agg(n=people.count()).order_by("name").execute()
assert counts.to_dict("list") == {"name": ["Ada", "Bo"], "n": [1, 2]}

frame = pd.DataFrame({"id": [1, 3, 5], "n": [10, 20, 30], "note": ["a", None, "c"]})
given = ibis.memtable(frame)
joined = people.join(given, "id").order_by("id").select("name", "n", "note")
assert connection.to_pyarrow(joined).to_pydict() == {
    "name": ["Ada", "Bo"],
    "n": [10, 20],
    "note": ["a", None],
}
assert connection.execute(people.filter(people.id.isin(given.id)).count()) == 2

kept = connection.create_table("kept", frame)
assert kept.n.sum().execute() == 60
assert connection.sql("SELECT id + 1 AS next FROM all_t").next.max().execute() == 4
connection.create_view("few", people.filter(people.id < 3))
assert connection.table("few").count().execute() == 2
