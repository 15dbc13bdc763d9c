"""Seeded queries over three tables, each sharded by k, in the shapes that the releases differ on.

A table is written `{a}`, or `{a_local}` where each shard is to read its own, so that one text
gives both the query for the cluster and that for one node.
"""

import random
from dataclasses import dataclass

TABLES = ("a", "b", "c")
MODES = ("deny", "local", "global", "allow")
COLUMNS = "k Int64, x Int64, v Int64"
COPYABLE = ("JOIN", "LEFT JOIN", "LEFT SEMI JOIN", "LEFT ANTI JOIN", "LEFT ANY JOIN", "ANY JOIN")
OUTER = ("RIGHT JOIN", "FULL JOIN", "RIGHT SEMI JOIN", "RIGHT ANTI JOIN", "RIGHT ANY JOIN")
PLAIN = ("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")


def rows(table):
    """On both shards: keys that repeat, that match, and that match nothing. One is 0, as a filler is."""
    number, chance = TABLES.index(table), random.Random(table)
    own = [20 + 4 * number + n for n in range(4)]
    keys = [*range(10), *range(10), *own]
    others = chance.sample(keys, len(keys))
    return [(k, x, 100 * number + n + 1) for n, (k, x) in enumerate(zip(keys, others, strict=True))]


def values(table):
    return f"VALUES {', '.join(map(str, rows(table)))}"


def ddl():
    for t in TABLES:
        yield f"CREATE TABLE {t}_local ({COLUMNS}) ENGINE = MergeTree ORDER BY k"
        yield f"CREATE TABLE {t} AS {t}_local ENGINE = Distributed(test, default, {t}_local, k)"
    yield from views()


def views():
    return [f"CREATE VIEW {t}_view AS SELECT k, x, v FROM default.{t}" for t in TABLES]


@dataclass(frozen=True)
class Case:
    template: str
    mode: str

    @property
    def sql(self):
        names = {f"{t}{s}": f"{t}{s}" for t in TABLES for s in ("", "_local", "_view")}
        functions = {f"{t}_cluster": f"cluster(test, default.{t}_local)" for t in TABLES}
        return self.template.format(**names, **functions)

    @property
    def on_one_node(self):
        suffixes = ("", "_local", "_view", "_cluster")
        return self.template.format(**{f"{t}{s}": f"one.{t}" for t in TABLES for s in suffixes})


def cases(seed, count, shapes=None):
    """The first cases of a seed are the same whatever the count."""
    for number in range(count):
        chance = random.Random(f"{seed}/{number}")
        template = chance.choice(shapes or SHAPES)(chance)
        if not shapes and chance.random() < 0.05:
            template += " SETTINGS prefer_global_in_and_join = 1"
        yield Case(template, chance.choice(MODES))


def _table(chance, name):
    return "{" + name + chance.choice(("",) * 7 + ("_local",) * 4 + ("_view", "_cluster")) + "}"


def _global(chance):
    return "GLOBAL " * (chance.random() < 0.3)


def _key(chance):
    return chance.choice("kkx")


def _left(chance):
    others = ("(SELECT * FROM {a}) AS a", "{a_view} AS a", "{a_cluster} AS a")
    return chance.choice(others) if chance.random() < 0.15 else chance.choice(("{a}", "{a} AS a"))


def _own_mode(chance):
    mode = f" SETTINGS distributed_product_mode = '{chance.choice(MODES)}'"
    return mode * (chance.random() < 0.1)


def _right(chance, name):
    table = _table(chance, name)
    if chance.random() < 0.7:
        return table if table == f"{{{name}}}" and chance.random() < 0.2 else f"{table} AS {name}"
    alias = " AS u" * (chance.random() < 0.7)
    return f"(SELECT k, x, v FROM {table}{alias}{_own_mode(chance)}) AS {name}"


def _join(chance, kind, left, name):
    on = f"{left}.{_key(chance)} = {name}.{_key(chance)}"
    return f"{_global(chance)}{kind} {_right(chance, name)} ON {on}"


def _in(chance, tested, name, inner=""):
    alias = " AS u" * (chance.random() < 0.7)
    where = inner or "v % 3 = 0"
    query = f"SELECT {_key(chance)} FROM {_table(chance, name)}{alias} WHERE {where}"
    operator = f"{_global(chance)}{chance.choice(('IN', 'IN', 'NOT IN'))}"
    return f"{tested}.{_key(chance)} {operator} ({query}{_own_mode(chance)})".removeprefix(".")


def one_join(chance):
    kind = chance.choice((*COPYABLE, *OUTER, *PLAIN))
    join = _join(chance, kind, "a", "b")
    # Which of its matches a row takes is left open, so only the key of a match is shown.
    left_key, right_key = join.rpartition(" ON ")[2].split(" = ")
    any_left, any_right = (kind.startswith(("ANY", side)) for side in ("RIGHT ", "LEFT "))
    is_open = "ANY" in kind or "SEMI" in kind
    shown = [
        left_key if is_open and any_left else "a.v",
        right_key if is_open and any_right else "b.v",
    ]
    shown = [name for name in shown if "ANTI" not in kind or name[0] == "ab"["RIGHT" in kind]]
    return f"SELECT {', '.join(shown)} FROM {_left(chance)} {join}"


def cross_join(chance):
    word = chance.choice((",", " CROSS JOIN", " GLOBAL CROSS JOIN"))
    test = f"a.{_key(chance)} {chance.choice('=<')} b.{_key(chance)}"
    return f"SELECT a.v, b.v FROM {_left(chance)}{word} {_right(chance, 'b')} WHERE {test}"


def two_joins(chance):
    first = _join(chance, chance.choice(PLAIN), "a", "b")
    second = _join(chance, chance.choice(PLAIN), chance.choice("ab"), "c")
    return f"SELECT a.v, b.v, c.v FROM {_left(chance)} {first} {second}"


def join_and_in(chance):
    join, test = (
        _join(chance, chance.choice(PLAIN), "a", "b"),
        _in(chance, chance.choice("ab"), "c"),
    )
    return f"SELECT a.v, b.v FROM {_left(chance)} {join} WHERE {test} OR a.v = 0 OR b.v = 0"


def one_in(chance):
    test = _in(chance, "a", "b")
    shapes = ("SELECT a.v FROM {} WHERE {}",) * 3 + ("SELECT a.v, {1} AS t FROM {0}",)
    return chance.choice(shapes).format(_left(chance), test)


def nested_in(chance):
    return f"SELECT a.v FROM {_left(chance)} WHERE {_in(chance, 'a', 'b', _in(chance, '', 'c'))}"


def other_subquery(chance):
    table, key = _table(chance, "b"), _key(chance)
    function = chance.choice(("in", "notIn", "globalIn", "nullIn", "notNullIn", "globalNotNullIn"))
    test = chance.choice(
        (
            f"{function}(a.{_key(chance)}, (SELECT {key} FROM {table} AS u WHERE v % 3 = 0))",
            f"a.{_key(chance)} = ANY (SELECT {key} FROM {table} AS u WHERE v % 3 = 0)",
            f"a.v <= (SELECT count() FROM {table} AS u)",
            f"EXISTS (SELECT k FROM {table} AS u WHERE k = 1)",
        )
    )
    return f"SELECT a.v FROM {_left(chance)} WHERE {test}"


def grouped_join(chance):
    key = _key(chance)
    right = f"(SELECT {key}, sum(v) AS v FROM {_table(chance, 'b')} AS u GROUP BY {key}) AS b"
    join = f"{_global(chance)}{chance.choice(PLAIN)} {right} ON a.{_key(chance)} = b.{key}"
    return f"SELECT b.v, count() FROM {_left(chance)} {join} GROUP BY b.v"


def through_a_cte(chance):
    cte = f"WITH w AS (SELECT k, x, v FROM {_table(chance, 'b')} AS u WHERE v % 3 != 0)"
    join = f"{_global(chance)}{chance.choice(PLAIN)} w ON a.{_key(chance)} = w.{_key(chance)}"
    test = f"a.{_key(chance)} {_global(chance)}IN (SELECT {_key(chance)} FROM w WHERE v % 2 = 0)"
    query = chance.choice(
        (f"a.v, w.v FROM {_left(chance)} {join}", f"a.v FROM {_left(chance)} WHERE {test}")
    )
    return f"{cte} SELECT {query}"


def join_in_a_subquery(chance):
    inner = f"SELECT b.k AS k, c.x AS x, c.v AS v FROM {_table(chance, 'b')} AS b"
    inner += f" {_join(chance, chance.choice(PLAIN), 'b', 'c')}"
    join = f"{_global(chance)}{chance.choice(PLAIN)} ({inner}) AS s ON a.{_key(chance)} = s.k"
    return f"SELECT a.v, s.v FROM {_left(chance)} {join}"


def other_join(chance):
    kind, key, word = chance.choice(PLAIN), _key(chance), _global(chance)
    branches = (f"SELECT k, x, v FROM {_table(chance, name)} AS u" for name in "bc")
    join = chance.choice(
        (
            f"{word}{kind} {_right(chance, 'b')} USING ({key})",
            f"{word}{kind} ({' UNION ALL '.join(branches)}) AS b ON a.{key} = b.k",
            f"{word}ASOF LEFT JOIN {_right(chance, 'b')} ON a.{key} = b.k AND a.v < b.v",
        )
    )
    return f"SELECT a.v, b.v FROM {_left(chance)} {join}"


def limited_join(chance):
    """25.8.2 raises 48 wherever the initiator joins such a subquery, so the shards do it here."""
    right = f"(SELECT k, v FROM {_table(chance, 'b')} AS u ORDER BY v LIMIT 9) AS b"
    return f"SELECT a.v, b.v FROM {{a}} {_global(chance)}JOIN {right} ON a.{_key(chance)} = b.k"


def in_elsewhere(chance):
    test, whole = _in(chance, "a", "b"), chance.choice(("{b}", "{b_local}"))
    return chance.choice(
        (
            f"SELECT a.k, a.x, count() FROM {_left(chance)} GROUP BY a.k, a.x HAVING {test}",
            f"SELECT a.v FROM {{a}} AS a PREWHERE {test}",
            f"SELECT countIf({test}) FROM {_left(chance)}",
            f"SELECT a.v FROM {_left(chance)} WHERE (a.k, a.x, a.v) {_global(chance)}IN {whole.replace('b', 'a')}",
            f"SELECT a.v, b.v FROM {_left(chance)} {_join(chance, 'LEFT JOIN', 'a', 'b')} WHERE {_in(chance, chance.choice('ab'), 'c')}",
            f"SELECT a.v FROM {_left(chance)} WHERE {test} UNION ALL SELECT v FROM {{c}}",
        )
    )


def in_the_syntax_of_2018(chance):
    """One join a SELECT, on a subquery, with USING. Under `local` 21.3 needs the alias; 18.16 did not."""
    table = chance.choice(("{b}", "{b}", "{b_local}")) + " AS u"
    key, theirs = _key(chance), _key(chance)
    if chance.random() < 0.3:
        operator = f"{_global(chance)}{chance.choice(('IN', 'NOT IN'))}"
        return f"SELECT v FROM {{a}} WHERE {key} {operator} (SELECT {theirs} FROM {table} WHERE v % 3 = 0)"
    kind = f"{_global(chance)}ALL {chance.choice(('INNER', 'LEFT', 'RIGHT', 'FULL'))} JOIN"
    right = f"(SELECT {theirs} AS {key}, v AS w FROM {table}) AS r"
    return f"SELECT v, w FROM {{a}} {kind} {right} USING ({key})"


SHAPES = (
    *(one_join,) * 5,
    *(two_joins,) * 3,
    *(one_in, join_and_in) * 2,
    *(cross_join, nested_in, other_subquery, grouped_join),
    *(through_a_cte, join_in_a_subquery, other_join, limited_join, in_elsewhere),
)
