"""`*`, `t.*` and COLUMNS( ), with EXCEPT, REPLACE and APPLY."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.identifiers import lookup, path_of
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Field, Path
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import UNKNOWN, Kind

_ARGUMENT = "\0"  # what APPLY calls each column; no name that a user writes holds it


class _Match(NamedTuple):
    column_name: str
    term: Term


def _is_matcher(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star | exp.Columns) or (
        isinstance(node, exp.Column) and node.is_star
    )


def terms(nodes: Iterable[exp.Expr], block: Block) -> list[Term]:
    """A list of expressions, in which a matcher stands for its columns."""
    found = []
    for node in nodes:
        try:
            if _is_untuple(node.unalias()):
                found += _untuple(node, block)
            elif _is_matcher(node):
                found += [match.term for match in _expand(node, block)]
            else:
                found.append(term(node, block))
        except Error as error:
            raise error.at(*place(node)) from None
    return found


def _is_untuple(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name == "untuple" and len(node.expressions) == 1


def _untuple(node: exp.Expr, block: Block) -> list[Term]:
    whole = term(node.unalias().expressions[0], block)
    return [
        element._replace(
            name=f"{node.alias}.{name}"
            if node.alias
            else f"tupleElement({whole.name}, {quote(name)})"
        )
        for name, element in _elements(whole, block.build)
    ]


def _expand(node: exp.Expr, block: Block) -> list[_Match]:
    if isinstance(node, exp.Columns):
        matches = _listed(node, block)
    else:
        matches = _star(path_of(node)[:-1] if isinstance(node, exp.Column) else (), block)
    block.state.count_nodes(len(matches))
    for change in node.args.get("transformers") or ():
        if change.name == "EXCEPT":
            matches = _except(change, matches, block.build)
        else:
            matches = {"REPLACE": _replace, "APPLY": _apply}[change.name](change, matches, block)
    return matches


def _star(qualifier: Path, block: Block) -> list[_Match]:
    namespace = block.names.namespace
    if namespace is None:
        raise Error(Code.BAD_ARGUMENTS, "* cannot stand here")
    if not qualifier:
        return [_matched(f, block) for f in namespace.fields if f.in_star and not f.merged]
    sources = [source for source in namespace.sources if qualifier in source.spellings]
    if not sources:
        return _tuple_elements(qualifier, block)
    source = next((s for s in sources if s.qualifiers[-1:] == qualifier[-1:]), sources[0])
    return [_matched(f, block) for f in namespace.fields if f.in_star and f.source is source]


def _matched(field: Field, block: Block) -> _Match:
    assert block.names.namespace
    qualifier = field.source.qualifiers if field.source and field.name != ANY_COLUMN else ()
    name = block.names.namespace.shortest_name(field, qualifier, block.names.aliases)
    return _Match(field.name, Term(field.expr, name))


def _tuple_elements(path: Path, block: Block) -> list[_Match]:
    whole, text = lookup(path, block), ".".join(path)
    if whole is None or whole.expr.type.kind is not Kind.TUPLE:
        sources = block.names.namespace.sources if block.names.namespace else ()
        known = (name for source in sources for name in source.qualifiers[-1:])
        message = f"Qualified matcher {text}.* does not find a table{near(text, known)}"
        raise Error(Code.UNKNOWN_IDENTIFIER, message)
    return _elements(whole, block.build)


def _elements(whole: Term, build: Builder) -> list[_Match]:
    type_ = whole.expr.type
    if type_.kind is not Kind.TUPLE:
        error = Error(Code.UNSUPPORTED_METHOD, f"untuple takes a Tuple, not {type_}")
        return [_Match(ANY_COLUMN, Term(build.excuse(error, whole.expr), ANY_COLUMN))]
    build.state.count_nodes(whole.size * len(type_.elements))
    names = type_.element_names
    elements = (build.call("tupleElement", whole.expr, literal(n + 1)) for n in range(len(names)))
    return [
        _Match(name, Term.over(element, f"{whole.name}.{name}", [whole]))
        for name, element in zip(names, elements, strict=True)
    ]


def _listed(node: exp.Expr, block: Block) -> list[_Match]:
    if len(node.expressions) == 1 and node.expressions[0].is_string:
        return _by_pattern(node.expressions[0].name, True, _star((), block), block.build)
    return [_Match(item.name, term(item, block)) for item in node.expressions]


def _by_pattern(pattern: str, wanted: bool, matches: list[_Match], build: Builder) -> list[_Match]:
    """Patterns are RE2's, which only the kernels have. Without them, the columns are unknown."""
    if build.scope.fold is None:
        error = not_implemented("A pattern of column names")
        unknown = Opaque(tuple(match.term.expr for match in matches), UNKNOWN, error)
        return [_Match(ANY_COLUMN, Term(unknown, ANY_COLUMN))]

    def is_kept(name: str) -> bool:
        found = build.call("match", literal(name), literal(pattern))
        if not isinstance(found, Literal):
            raise Error(Code.CANNOT_COMPILE_REGEXP, f"Cannot compile the pattern {pattern}")
        return name == ANY_COLUMN or bool(found.value) == wanted

    return [match for match in matches if is_kept(match.column_name)]


def _except(change: exp.Expr, matches: list[_Match], build: Builder) -> list[_Match]:
    if len(change.expressions) == 1 and change.expressions[0].is_string:
        return _by_pattern(change.expressions[0].name, False, matches, build)
    if not all(isinstance(item, exp.Column) and not item.table for item in change.expressions):
        raise Error(
            Code.SYNTAX_ERROR, "EXCEPT takes names of columns without a table, or one pattern"
        )
    names = [item.name for item in change.expressions]
    _check_strict(change, names, matches)
    return [match for match in matches if match.column_name not in names]


def _replace(change: exp.Expr, matches: list[_Match], block: Block) -> list[_Match]:
    if not all(isinstance(item, exp.Alias) for item in change.expressions):
        raise Error(Code.SYNTAX_ERROR, "Each item of REPLACE needs AS and a column's name")
    new = {item.alias: item for item in change.expressions}
    _check_strict(change, new, matches)
    return [
        _Match(name, term(new[name], block) if name in new else found) for name, found in matches
    ]


def _check_strict(change: exp.Expr, names: Iterable[str], matches: list[_Match]) -> None:
    known = [match.column_name for match in matches]
    for name in names if change.args.get("strict") else ():
        if name not in known:
            message = f"{change.name} STRICT finds no column {name}{near(name, known)}"
            raise Error(Code.BAD_ARGUMENTS, message)


def _apply(change: exp.Expr, matches: list[_Match], block: Block) -> list[_Match]:
    function = change.expressions[0] if len(change.expressions) == 1 else None
    if isinstance(function, exp.Lambda) and len(function.expressions) == 1:
        parameter, body = function.expressions[0].name, function.this
    elif isinstance(function, exp.Column | exp.Anonymous):
        parameter, body = _ARGUMENT, call_node(function.name, exp.column(_ARGUMENT))
        body.set("params", [value.copy() for value in function.expressions] or None)
    else:
        raise Error(Code.SYNTAX_ERROR, "APPLY takes a function's name, or a lambda of one argument")
    results = []
    for name, found in matches:
        with block.lambdas.binding({**block.lambdas.bound, parameter: found}):
            results.append(_Match(name, term(body, block)))
    return results
