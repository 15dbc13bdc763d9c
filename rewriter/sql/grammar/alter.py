"""ALTER TABLE, and the statements that are short for one: DELETE, UPDATE, CREATE and DROP INDEX."""

from __future__ import annotations

from collections.abc import Callable

from shardjoin.rewriter import actions as a
from shardjoin.rewriter.catalog import SkipIndex
from shardjoin.rewriter.declarations import ColumnDeclaration, PartitionChoice
from shardjoin.rewriter.sql.grammar.columns import ELEMENTS, column_declaration, element, skip_index
from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.names import on_cluster, qualified_name, unsupported
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.queries import assignment
from shardjoin.rewriter.sql.grammar.storage import (
    ACTION_WORDS,
    column_assignments,
    continues_list,
    key,
    ttl_rules,
)
from shardjoin.rewriter.sql.grammar.verbatim import text_until
from shardjoin.rewriter.sql.nodes import setting_values
from shardjoin.rewriter.statements import Alter, Statement

_PARTS = ("PARTITION", "PART")
_REMOVABLE = ("DEFAULT", "MATERIALIZED", "ALIAS", "CODEC", "COMMENT", "TTL", "SETTINGS")


def alter(cursor: TokenCursor) -> Statement:
    if not (cursor.take("TABLE") or cursor.take("TEMPORARY", "TABLE")):
        return unsupported(cursor, f"ALTER {cursor.name().upper()}")
    name, cluster = qualified_name(cursor), on_cluster(cursor)
    return Alter(name, tuple(cursor.listed(_action)), cluster)


def delete(cursor: TokenCursor) -> Statement:
    cursor.expect("FROM")
    name, cluster = qualified_name(cursor), on_cluster(cursor)
    return Alter(name, (_delete(cursor),), cluster, lightweight=True)


def update(cursor: TokenCursor) -> Statement:
    name, cluster = qualified_name(cursor), on_cluster(cursor)
    cursor.expect("SET")
    return Alter(name, (_update(cursor),), cluster, lightweight=True)


def create_index(cursor: TokenCursor) -> Statement:
    if_not_exists, index = cursor.take("IF", "NOT", "EXISTS"), cursor.name()
    cursor.expect("ON")
    name, cluster = qualified_name(cursor), on_cluster(cursor)
    if "TYPE" not in cursor.words[cursor.index :]:
        return unsupported(cursor, "CREATE INDEX without TYPE")
    action = a.AddElement(skip_index(cursor, index), if_not_exists=if_not_exists)
    return Alter(name, (action,), cluster)


def drop_index(cursor: TokenCursor) -> Statement:
    if_exists, index = cursor.take("IF", "EXISTS"), cursor.name()
    cursor.expect("ON")
    action = a.DropElement(SkipIndex, index, if_exists)
    return Alter(qualified_name(cursor), (action,), on_cluster(cursor))


def partition_choice(cursor: TokenCursor) -> PartitionChoice:
    if cursor.expect_one(_PARTS) == "PART":
        return PartitionChoice(part=cursor.string())
    if cursor.take("ALL"):
        return PartitionChoice()
    if cursor.take("ID"):
        return PartitionChoice(id=cursor.string())
    return PartitionChoice(value=expression(cursor))


def _action(cursor: TokenCursor) -> a.AlterAction:
    is_wrapped = cursor.take("(")
    verb = cursor.take_one(ACTION_WORDS) or cursor.fail("an action, such as ADD COLUMN")
    if cursor.word() == "STATISTICS" or verb in ("APPLY", "REWRITE"):
        action: a.AlterAction | None = _passed_over(cursor, a.TuneStorage())
    else:
        action = _VERBS[verb](cursor) if verb in _VERBS else None
    if action is None:
        feature = f"ALTER TABLE … {verb} {cursor.word()}".rstrip()
        action = _passed_over(cursor, a.UnsupportedAction(feature))
    if is_wrapped:
        cursor.expect(")")
    return action


def _passed_over(cursor: TokenCursor, action: a.AlterAction) -> a.AlterAction:
    """An action may hold commas of its own."""
    text_until(cursor, (",", "SETTINGS"))
    while continues_list(cursor):
        text_until(cursor, (",", "SETTINGS"))
    return action


def _position(cursor: TokenCursor) -> tuple[str | None, bool]:
    return cursor.dotted_name() if cursor.take("AFTER") else None, cursor.take("FIRST")


def _in_partition(cursor: TokenCursor) -> PartitionChoice | None:
    return partition_choice(cursor) if cursor.take("IN") else None


def _add(cursor: TokenCursor) -> a.AlterAction:
    word = cursor.expect_one(("COLUMN", *ELEMENTS))
    if_not_exists = cursor.take("IF", "NOT", "EXISTS")
    if word == "COLUMN":
        return a.AddColumn(column_declaration(cursor), *_position(cursor), if_not_exists)
    return a.AddElement(element(cursor, word), *_position(cursor), if_not_exists)


def _drop(cursor: TokenCursor) -> a.AlterAction:
    if (detached := cursor.take("DETACHED")) or cursor.word() in _PARTS:
        return a.DropPartition(partition_choice(cursor), detached)
    word, if_exists = cursor.expect_one(("COLUMN", *ELEMENTS)), cursor.take("IF", "EXISTS")
    if word == "COLUMN":
        return a.DropColumn(cursor.dotted_name(), if_exists)
    return a.DropElement(ELEMENTS[word], cursor.name(), if_exists)


def _rename(cursor: TokenCursor) -> a.AlterAction:
    cursor.expect("COLUMN")
    if_exists, name = cursor.take("IF", "EXISTS"), cursor.dotted_name()
    cursor.expect("TO")
    return a.RenameColumn(name, cursor.dotted_name(), if_exists)


def _comment(cursor: TokenCursor) -> a.AlterAction:
    cursor.expect("COLUMN")
    if_exists, place, name = cursor.take("IF", "EXISTS"), cursor.here(), cursor.dotted_name()
    column = ColumnDeclaration(name, None, comment=cursor.string(), place=place)
    return a.ModifyColumn(column, if_exists=if_exists)


def _modify(cursor: TokenCursor) -> a.AlterAction | None:
    if cursor.take("COLUMN"):
        return _modify_column(cursor)
    if cursor.take("QUERY"):
        return a.ModifyQuery(cursor.query())
    if cursor.take("ORDER", "BY"):
        return a.ModifyOrderBy(key(cursor))
    if cursor.take("SAMPLE", "BY"):
        return a.ModifySampleBy(expression(cursor))
    if cursor.take("TTL"):
        return a.ModifyTtl(ttl_rules(cursor))
    if cursor.take("COMMENT"):
        return a.ModifyComment(cursor.string())
    if not cursor.take("SETTING"):
        return None
    changes = [assignment(cursor)]
    while continues_list(cursor):
        changes.append(assignment(cursor))
    return a.ModifySettings(setting_values(changes))


def _modify_column(cursor: TokenCursor) -> a.AlterAction:
    if_exists, column = cursor.take("IF", "EXISTS"), column_declaration(cursor)
    if cursor.take("ADD", "ENUM"):
        return _passed_over(cursor, a.UnsupportedAction("ADD ENUM VALUES"))
    if cursor.take("MODIFY", "SETTING") or cursor.take("RESET", "SETTING"):
        return _passed_over(cursor, a.ModifyColumn(column, if_exists=if_exists))
    removed = cursor.expect_one(_REMOVABLE) if cursor.take("REMOVE") else ""
    return a.ModifyColumn(column, *_position(cursor), if_exists, removed)


def _remove(cursor: TokenCursor) -> a.AlterAction:
    if cursor.take("SAMPLE", "BY"):
        return a.ModifySampleBy(None)
    cursor.expect("TTL")
    return a.ModifyTtl(())


def _reset(cursor: TokenCursor) -> a.AlterAction:
    cursor.expect("SETTING")
    names = [cursor.name()]
    while continues_list(cursor):
        names.append(cursor.name())
    return a.ModifySettings(dict.fromkeys(names))


def _clear(cursor: TokenCursor) -> a.AlterAction:
    if not cursor.take("COLUMN"):
        return _rebuild(cursor)
    if_exists, name = cursor.take("IF", "EXISTS"), cursor.dotted_name()
    return a.ClearColumn(name, if_exists, partition=_in_partition(cursor))


def _materialize(cursor: TokenCursor) -> a.AlterAction:
    if cursor.take("TTL"):
        return a.MaterializeTtl(partition=_in_partition(cursor))
    if cursor.take("COLUMN"):
        return a.MaterializeColumn(cursor.dotted_name(), partition=_in_partition(cursor))
    return _rebuild(cursor)


def _rebuild(cursor: TokenCursor) -> a.AlterAction:
    kind = ELEMENTS[cursor.expect_one(("INDEX", "PROJECTION"))]
    if_exists, name = cursor.take("IF", "EXISTS"), cursor.name()
    _in_partition(cursor)
    return a.RebuildElement(kind, name, if_exists)


def _delete(cursor: TokenCursor) -> a.AlterAction:
    partition = _in_partition(cursor)
    cursor.expect("WHERE")
    return a.DeleteRows(expression(cursor), partition=partition)


def _update(cursor: TokenCursor) -> a.AlterAction:
    changes, partition = column_assignments(cursor), _in_partition(cursor)
    cursor.expect("WHERE")
    return a.UpdateRows(changes, expression(cursor), partition=partition)


def _attach(cursor: TokenCursor) -> a.AlterAction:
    partition = partition_choice(cursor)
    return a.AttachPartition(partition, qualified_name(cursor) if cursor.take("FROM") else None)


def _replace(cursor: TokenCursor) -> a.AlterAction:
    partition = partition_choice(cursor)
    cursor.expect("FROM")
    return a.ReplacePartition(partition, qualified_name(cursor))


def _move(cursor: TokenCursor) -> a.AlterAction:
    partition = partition_choice(cursor)
    cursor.expect("TO")
    destination = cursor.expect_one(("TABLE", "DISK", "VOLUME", "SHARD"))
    if destination == "TABLE":
        return a.MovePartition(partition, qualified_name(cursor))
    cursor.string()
    if destination == "SHARD":
        return a.UnsupportedAction("MOVE PART … TO SHARD")
    return a.MovePartition(partition, None)


_VERBS: dict[str, Callable[[TokenCursor], a.AlterAction | None]] = {
    "ADD": _add,
    "DROP": _drop,
    "RENAME": _rename,
    "COMMENT": _comment,
    "MODIFY": _modify,
    "ALTER": _modify,
    "REMOVE": _remove,
    "RESET": _reset,
    "CLEAR": _clear,
    "MATERIALIZE": _materialize,
    "DELETE": _delete,
    "UPDATE": _update,
    "DETACH": lambda cursor: a.DetachPartition(partition_choice(cursor)),
    "ATTACH": _attach,
    "REPLACE": _replace,
    "MOVE": _move,
}
