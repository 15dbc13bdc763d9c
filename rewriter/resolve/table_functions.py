"""numbers(), values(), file() and view(). Any other is a source with unknown columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Numbers, Project, Values
from shardjoin.plan.resolved import FileScan, Unsupported
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import constant_text, require_count
from shardjoin.rewriter.resolve.dispatch import resolve_rows, term
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql import parse_columns, place
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions import exactly
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UINT8, UINT64, UNKNOWN, DataType, Kind, Value

Structure = Sequence[tuple[str, DataType]]

_IN_CLICKHOUSE = (
    *("remote", "cluster", "s3", "url", "hdfs", "gcs", "azure", "mysql", "postgresql", "sqlite"),
    *("mongodb", "redis", "jdbc", "odbc", "merge", "dictionary", "input", "null", "format"),
    *("generate", "executable", "iceberg", "deltaLake", "hudi", "loop", "fuzz", "file", "view"),
)


def table_function(node: exp.Expr, block: Block) -> Rows:
    """`block` must see no columns."""
    rule = _FUNCTIONS.get(node.name) or _FUNCTIONS.get(node.name.lower())
    try:
        if rule is None:
            raise _unknown(node.name)
        return rule(node.expressions, block)
    except Error as error:
        if rule is _view:
            raise
        block.build.excuse(error.at(*place(node)))
        queries = node.find_all(exp.Subquery)
        outermost = (
            query
            for query in queries
            if query.find_ancestor(exp.Subquery, exp.Table) is node.parent
        )
        below = tuple(resolve_rows(query, block).node for query in outermost)
        return unknown_rows(error, block.build, below, node.parent)


def unknown_rows(
    error: Error, build: Builder, below: tuple[Node, ...] = (), syntax: exp.Expr | None = None
) -> Rows:
    column = build.column(ANY_COLUMN, UNKNOWN)
    return Rows(Unsupported(below, (column,), error, syntax), (ANY_COLUMN,))


def one(build: Builder) -> Rows:
    """system.one, which a SELECT with no FROM reads."""
    return Rows(Values((build.column("dummy", UINT8),), ((0,),)), ("dummy",))


def counting(build: Builder, start: int = 0, count: int | None = None, step: int = 1) -> Rows:
    return Rows(Numbers(build.column("number", UINT64), start, count, step), ("number",))


def _unknown(name: str) -> Error:
    if name.startswith(_IN_CLICKHOUSE):
        return not_implemented(f"Table function {name}")
    return Error(Code.UNKNOWN_FUNCTION, f"Unknown table function {name}{near(name, _FUNCTIONS)}")


def _counts(args: list[exp.Expr], block: Block) -> list[int]:
    counts = []
    for arg in args:
        value = block.build.constant(term(arg, block).expr, "a table function's argument")
        count = exactly(value, UINT64, "UTC") if value.type.is_number else None
        if count is None or not isinstance(count.value, int):
            raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"The value {value} is not a UInt64")
        counts.append(count.value)
    return counts


def _numbers(args: list[exp.Expr], block: Block) -> Rows:
    require_count("numbers", args, 0, 3)
    counts = _counts(args, block)
    if len(counts) < 2:
        return counting(block.build, 0, *counts)
    start, length, step = (*counts, 1)[:3]
    if step == 0:
        raise Error(Code.BAD_ARGUMENTS, "The step of numbers must be positive")
    return counting(block.build, start, -(-length // step), step)


def _series(args: list[exp.Expr], block: Block) -> Rows:
    require_count("generate_series", args, 2, 3)
    start, last, step = (*_counts(args, block), 1)[:3]
    if step == 0:
        raise Error(Code.BAD_ARGUMENTS, "The step of generate_series must be positive")
    rows = counting(block.build, start, max(0, (last - start) // step + 1), step)
    return Rows(rows.node, ("generate_series",))


def _zeros(args: list[exp.Expr], block: Block) -> Rows:
    require_count("zeros", args, 0, 1)
    item = block.build.column("zero", UINT8), Literal(0, UINT8)
    return Rows(Project(counting(block.build, 0, *_counts(args, block)).node, (item,)), ("zero",))


def _view(args: list[exp.Expr], block: Block) -> Rows:
    if len(args) != 1 or not isinstance(args[0], exp.Subquery):
        raise Error(Code.BAD_ARGUMENTS, "Table function view takes a query")
    return resolve_rows(args[0], block)


def structure_of(text: str) -> Structure:
    try:
        columns = parse_columns(text)
    except Error as error:
        raise Error(Code(error.code), f"In the structure '{text}': {error.message}") from None
    if any(column.type is None or column.default_kind for column in columns):
        raise Error(Code.SYNTAX_ERROR, f"The structure '{text}' must list names with their types")
    structure = [(column.name, parse_type(column.type or "")) for column in columns]
    for _, type_ in structure:
        if type_.is_opaque:
            raise not_implemented(f"Type {type_}")
    return structure


def _values(args: list[exp.Expr], block: Block) -> Rows:
    require_count("values", args, 1, len(args))
    structure = _leading_structure(args)
    constants = [
        block.build.constant(term(arg, block).expr, "a row of values")
        for arg in args[bool(structure) :]
    ]
    is_one_tuple = len(structure) == 1 and structure[0][1].kind is Kind.TUPLE
    rows = [[row] if is_one_tuple else _cells(row) for row in constants]
    width = len(structure or rows[0])
    if not width or any(len(row) != width for row in rows):
        raise Error(Code.BAD_ARGUMENTS, f"Each row of values must have {width or 'some'} values")
    structure = structure or [
        (f"c{n + 1}", common_type(row[n].type for row in rows)) for n in range(width)
    ]
    header = tuple(block.build.column(name, type_) for name, type_ in structure)
    converted = tuple(
        tuple(
            _converted(cell, column.type, block.build)
            for cell, column in zip(row, header, strict=True)
        )
        for row in rows
    )
    return Rows(Values(header, converted), tuple(name for name, _ in structure))


def _leading_structure(args: list[exp.Expr]) -> Structure:
    """A first string is a structure if it reads as one, and else a row."""
    if len(args) < 2 or not args[0].is_string:
        return ()
    try:
        return structure_of(args[0].name)
    except Error as error:
        if args[1].is_string and error.code != Code.NOT_IMPLEMENTED:
            return ()
        raise


def _cells(row: Literal) -> list[Literal]:
    if row.type.kind is Kind.TUPLE and isinstance(row.value, tuple):
        return list(map(Literal, row.value, row.type.elements))
    return [row]


def _converted(cell: Literal, type_: DataType, build: Builder) -> Value:
    if exact := exactly(cell, type_, build.settings.session_timezone):
        return exact.value
    if type_.is_integer or cell.value is None:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"The value {cell} does not fit {type_}")
    return build.constant(build.cast(cell, type_), f"{cell} as {type_}").value


def _file(args: list[exp.Expr], block: Block) -> Rows:
    require_count("file", args, 1, 4)
    if len(args) == 4:
        raise not_implemented("file() with a compression method")
    path, *rest = (_word(arg, block) for arg in args)
    file_format = rest[0] if rest and rest[0] != "auto" else None
    if len(rest) == 2 and rest[1] != "auto":
        structure = structure_of(rest[1])
    elif block.scope.describe_file:
        block.scope.note_volatile("a file")
        structure = block.scope.describe_file(path, file_format)
    else:
        raise not_implemented("file() without a structure, where files cannot be read,")
    fields = tuple((block.build.column(name, type_), name) for name, type_ in structure)
    return Rows(
        FileScan(path, file_format, fields, tuple(structure)), tuple(name for _, name in fields)
    )


def _word(arg: exp.Expr, block: Block) -> str:
    """A format's name may go without quotes."""
    if isinstance(arg, exp.Column) and not any(
        arg.name in b.aliases for b in block.names.outwards()
    ):
        return ".".join(part.name for part in arg.parts)
    return constant_text(term(arg, block).expr, "an argument of file", block.build)


_FUNCTIONS: dict[str, Callable[[list[exp.Expr], Block], Rows]] = {
    "numbers": _numbers,
    "numbers_mt": _numbers,
    "generate_series": _series,
    "generateSeries": _series,
    "zeros": _zeros,
    "zeros_mt": _zeros,
    "values": _values,
    "file": _file,
    "view": _view,
}
# The last four stand for tables, and are resolved with those.
TABLE_FUNCTION_NAMES = (*_FUNCTIONS, "cluster", "clusterAllReplicas", "merge", "dictionary")
