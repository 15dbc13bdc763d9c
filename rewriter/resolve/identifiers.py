"""Names in expressions: lambdas' parameters, then aliases, then columns, from the inside out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import BARE_FUNCTIONS, context_constant
from shardjoin.rewriter.resolve.dispatch import resolve_term, term
from shardjoin.rewriter.resolve.names import Lambdas, Names
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Namespace, Path
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions import literal
from shardjoin.semantics.functions.families.subcolumns import subcolumn
from shardjoin.semantics.types import UNKNOWN

_VIRTUAL_COLUMNS = ("_part", "_table", "_database", "_block_", "_row_exists")


def path_of(node: exp.Column | exp.Table) -> Path:
    return tuple(part.name for part in node.parts)


@resolve_term.register
def _column(node: exp.Column, block: Block) -> Term:
    if node.is_star:
        raise Error(Code.BAD_ARGUMENTS, "* cannot stand here")
    path = path_of(node)
    found = lookup(path, block) or _last_resort(path, block)
    block.names.reads.append((found.expr, node))
    return found


@resolve_term.register
def _alias(node: exp.Alias, block: Block) -> Term:
    # One inside a lambda may read its parameters, and so is not the SELECT's.
    if (
        block.lambdas.bound
        or node.alias in block.names.aliases.expanding
        or node.alias not in block.names.aliases
    ):
        return term(node.this, block)._replace(name=node.alias)
    if (
        isinstance(node.parent, exp.Property)
        and block.names.aliases.defined[node.alias] is not node.this
    ):
        with _expanding(node.alias, block.names, block.lambdas):
            return term(node.this, block)._replace(name=node.alias)
    return _expand(node.alias, block.names, block)


def lookup(path: Path, block: Block) -> Term | None:
    if path[0] in block.lambdas.bound and (
        found := _members(block.lambdas.bound[path[0]], path[1:], block.build)
    ):
        block.state.count_nodes(found.size)
        return found
    sees_columns, passed = True, list[Names]()
    for owner in block.names.outwards():
        columns_first = len(path) > 1 or block.settings.prefer_column_name_to_alias
        namespace = owner.namespace if sees_columns else None
        found = None if columns_first else _from_alias(path, owner, block)
        if (
            found is None
            and namespace
            and (found := _from_columns(path, namespace, owner, passed, block.build))
        ):
            return found
        if found := found or (_from_alias(path, owner, block) if columns_first else None):
            return found
        sees_columns = owner.correlated
        passed.append(owner)
    return None


def _from_alias(path: Path, owner: Names, block: Block) -> Term | None:
    for length in dict.fromkeys((len(path), 1)):
        name = ".".join(path[:length])
        if name not in owner.aliases or isinstance(bare(owner.aliases.defined[name]), exp.Lambda):
            continue
        if name not in owner.aliases.expanding:
            return _members(_expand(name, owner, block), path[length:], block.build)
        block.names.aliases.cycles += owner.aliases.expanding[-1] != name
    return None


def _expand(name: str, owner: Names, block: Block) -> Term:
    """An alias of an outer SELECT is expanded where it is used, as a macro would be."""
    if found := block.names.aliases.expanded.get(name):
        block.state.count_nodes(found.size)
        return found
    cycles = block.names.aliases.cycles
    with _expanding(name, owner, block.lambdas):
        found = term(owner.aliases.defined[name], block)._replace(name=name)
    if block.names.aliases.cycles == cycles and (
        owner is block.names or name not in block.names.aliases
    ):
        block.names.aliases.expanded[name] = found
    return found


@contextmanager
def _expanding(name: str, owner: Names, lambdas: Lambdas) -> Iterator[None]:
    owner.aliases.expanding.append(name)
    try:
        with lambdas.binding({}):
            yield
    finally:
        owner.aliases.expanding.pop()


def _from_columns(
    path: Path, namespace: Namespace, owner: Names, passed: list[Names], build: Builder
) -> Term | None:
    """A path is a qualifier, then a column's name (which may hold dots), then members."""
    for start in range(min(len(path), 3)):
        for end in range(len(path), start, -1):
            field = namespace.find(path[:start], ".".join(path[start:end]))
            if field is None:
                continue
            name = namespace.shortest_name(field, path[:start], owner.aliases)
            if found := _members(Term(field.expr, name), path[end:], build):
                for inner in passed:
                    inner.outer_reads.add(field.column)
                return found
    return _from_unknown_source(path, namespace)


def _from_unknown_source(path: Path, namespace: Namespace) -> Term | None:
    unknown = namespace.named(path[:1], ANY_COLUMN) if len(path) > 1 else []
    fields = unknown or namespace.named((), ANY_COLUMN)
    if not fields:
        return None
    error = fields[0].refusal or _unknown(path, [])
    return Term(
        Opaque((fields[0].column,), UNKNOWN, error), path[-1] if unknown else ".".join(path)
    )


def _members(whole: Term, members: Path, build: Builder) -> Term | None:
    for name in members:
        if (expr := member(whole.expr, name, build)) is None:
            return None
        whole = Term.over(expr, f"{whole.name}.{name}", [whole])
    return whole


def member(whole: Expr, name: str, build: Builder) -> Expr | None:
    """A tuple's element or a subcolumn."""
    if whole.type.is_opaque and name not in whole.type.names:
        return Opaque((whole,), UNKNOWN, not_implemented(f"The subcolumn {name} of {whole.type}"))
    return subcolumn(whole, name, build.settings.session_timezone)


def _last_resort(path: Path, block: Block) -> Term:
    name = ".".join(path)
    if name.upper() in BARE_FUNCTIONS and (value := context_constant(name, [], block)):
        return Term(value, name)
    if path[-1] == "_sample_factor":  # of a table that is read with no SAMPLE
        return Term(literal(1.0), path[-1])
    if path[-1].startswith(_VIRTUAL_COLUMNS):
        return Term(Opaque((), UNKNOWN, not_implemented(f"The virtual column {path[-1]}")), name)
    error = _unknown(path, _visible_names(path, block))
    if block.scope.lenient and path[-1].startswith("_"):
        return Term(Opaque((), UNKNOWN, error), name)
    raise error


def _visible_names(path: Path, block: Block) -> list[str]:
    names = [
        *block.lambdas.bound,
        *(
            name
            for name in block.names.aliases.defined
            if name not in block.names.aliases.expanding
        ),
    ]
    for field in block.names.namespace.fields if block.names.namespace else ():
        qualifier = field.source.qualifiers[-1:] if field.source and len(path) > 1 else ()
        names.append(".".join((*qualifier, field.name)))
    return names


def _unknown(path: Path, known: list[str]) -> Error:
    name = ".".join(path)
    return Error(
        Code.UNKNOWN_IDENTIFIER, f"Unknown expression identifier {name}{near(name, known)}"
    )
