"""Function calls and lambdas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.aggregates import aggregate_term, grouping_term, reject_parameters
from shardjoin.rewriter.resolve.arguments import qualified
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import (
    DICTIONARY_FUNCTIONS,
    context_constant,
    require_count,
)
from shardjoin.rewriter.resolve.dictionaries import dictionary_call
from shardjoin.rewriter.resolve.dispatch import applied, names_of, resolve_term, term
from shardjoin.rewriter.resolve.identifiers import lookup as lookup_name
from shardjoin.rewriter.resolve.identifiers import path_of
from shardjoin.rewriter.resolve.matchers import terms
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.scope import LAMBDA_PREFIX
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.aggregates import is_aggregate
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Lambda
from shardjoin.semantics.functions import (
    can_fail,
    lambda_parameter_types,
    literal,
    lookup,
    unknown_function,
)
from shardjoin.semantics.functions.families.search import keeping_rest
from shardjoin.semantics.types import UNKNOWN, DataType, Kind

_BRACKETS = {"tuple": "({})", "array": "[{}]"}
# These take the name of a dictionary or a table, which may be written without quotes.
_TAKE_A_NAME = ("dictGet", "dictHas", "dictIsIn", "joinGet")


@resolve_term.register
def _call(node: exp.Anonymous, block: Block) -> Term:
    name, nodes = node.name, node.expressions
    if defined := _named_lambda(name, block.names) or block.scope.catalog.functions.get(name):
        return _apply_named(name, defined, terms(nodes, block), block)
    function = lookup(name)
    if not function and is_aggregate(name):
        return aggregate_term(node, block)
    if name.upper() == "GROUPING":
        return grouping_term(terms(nodes, block), block)
    if name.startswith(_TAKE_A_NAME) and nodes and isinstance(nodes[0], exp.Column):
        nodes = [_dictionary_name(nodes[0], block), *nodes[1:]]
    args = _arguments(name, nodes, block)
    exprs = [arg.expr for arg in args]
    shown = _BRACKETS[name].format(names_of(args)) if name in _BRACKETS else ""
    shown = shown or f"{name}({names_of(args)})"
    try:
        if node.args.get("distinct") or node.args.get("params") or node.args.get("nulls"):
            raise _not_an_aggregate(name, function is not None)
        special = _unroll(exprs, shown, block) if name == "arrayJoin" else None
        if name in DICTIONARY_FUNCTIONS:
            special = _looked_up(name, exprs, block.build)
        if special := special or context_constant(name, exprs, block):
            return Term.over(special, shown, args)
        return _scalar(name, args, shown, block)
    except Error as error:
        return Term.over(block.build.excuse(error, *exprs), shown, args)


def _scalar(name: str, args: list[Term], shown: str, block: Block) -> Term:
    function = lookup(name)
    if function is None:
        refused = Opaque(
            tuple(arg.expr for arg in args), UNKNOWN, _unknown(name, block.build), name
        )
        return Term.over(refused, shown, args)
    if block.build.settings.splitby_max_substrings_includes_remaining_string:
        name = keeping_rest(function.name, len(args))
    result = applied(name, args, block.build, shown)
    expr = result.expr
    if not (function.deterministic or block.lambdas.bound or can_fail(expr)):
        block.pending.draws.add(expr)
    is_new = not isinstance(expr, Opaque) and not any(arg.expr.type.is_opaque for arg in args)
    if expr.type.is_opaque and is_new:
        error = not_implemented(f"Type {expr.type}")
        return result._replace(expr=Opaque(tuple(arg.expr for arg in args), UNKNOWN, error))
    return result


def _unknown(name: str, build: Builder) -> Error:
    """Finding a near name is slow, and only one refusal of a statement is ever shown."""
    if build.scope.lenient:
        return not_implemented(f"Function {name}")
    build.state.unknown_function = build.state.unknown_function or unknown_function(name)
    return build.state.unknown_function


def _not_an_aggregate(name: str, is_known: bool) -> Error:
    if is_known:
        message = f"Function {name} is no aggregate: it takes no DISTINCT and no parameters"
        return Error(Code.BAD_ARGUMENTS, message)
    return Error(Code.UNKNOWN_FUNCTION, f"Aggregate function {name} does not exist")


def _unroll(args: Sequence[Expr], shown: str, block: Block) -> Expr:
    require_count("arrayJoin", args, 1, 1)
    array = args[0]
    if not array.type.is_list and array.type.kind is not Kind.OPAQUE:
        message = f"The argument of arrayJoin must be an Array, not {array.type}"
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, message)
    reject_parameters(array, "arrayJoin")
    if array not in block.pending.unrolled:
        block.pending.unrolled[array] = block.build.column(shown, element_type(array.type))
    return block.pending.unrolled[array]


def element_type(array: DataType) -> DataType:
    return array.elements[0] if array.is_list else UNKNOWN


def _arguments(function: str, nodes: list[exp.Expr], block: Block) -> list[Term]:
    first = bare(nodes[0]) if nodes else None
    named = _lambda_called(first, block) if isinstance(first, exp.Column) else None
    if first is None or not isinstance(source := named or first, exp.Lambda):
        return terms(nodes, block)
    rest = terms(nodes[1:], block)
    types = (UNKNOWN,) * len(source.expressions)
    try:
        if lookup(function):
            types = lambda_parameter_types(function, [arg.expr for arg in rest], len(types))
    except Error as error:
        block.build.excuse(error, *(arg.expr for arg in rest))
    made = _lambda(source, types, function, block)
    return [made._replace(name=first.name) if named else made, *rest]


def _lambda(node: exp.Expr, types: Sequence[DataType], function: str, block: Block) -> Term:
    """Several names may take one tuple apart, and one name may take a map's key and value."""
    names, build = [name.name for name in node.expressions], block.build
    unpacks = len(types) == 1 and types[0].kind is Kind.TUPLE and len(types[0].elements) > 1
    unpacks = unpacks and len(names) == len(types[0].elements)
    packs = function.startswith("map") and (len(names), len(types)) == (1, 2)
    if not (len(names) == len(types) or packs or unpacks) or len(set(names)) < len(names):
        message = f"The lambda must have {len(types)} parameters, each with a name of its own"
        build.excuse(Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, message))
        types, unpacks = (UNKNOWN,) * len(names), False
    # Equal lambdas get equal parameters, so that GROUP BY can tell that they are equal.
    prefix = f"{LAMBDA_PREFIX}{block.lambdas.depth or ''}."
    labels = [f"{names[0]}.keys", f"{names[0]}.values"] if packs else names
    parameters = tuple(Column(prefix + n, type_) for n, type_ in zip(labels, types, strict=False))
    values: Sequence[Expr] = [build.call("tuple", *parameters)] if packs else parameters
    if unpacks:
        values = [build.call("tupleElement", values[0], literal(n + 1)) for n in range(len(names))]
    bound = {name: Term(value, name) for name, value in zip(names, values, strict=True)}
    body = _body(node, bound, block)
    shown = f"lambda(tuple({', '.join(names)}), {body.name})"
    return Term.over(Lambda(parameters, body.expr, body.expr.type), shown, [body])


def _body(node: exp.Expr, bound: Mapping[str, Term], block: Block) -> Term:
    with block.lambdas.binding({**block.lambdas.bound, **bound}, deeper=True):
        return term(node.this, block)


def _named_lambda(name: str, names: Names) -> exp.Expr | None:
    """`WITH x -> x + 1 AS f`."""
    for owner in names.outwards():
        if name in owner.aliases and isinstance(
            found := bare(owner.aliases.defined[name]), exp.Lambda
        ):
            return found
    return None


def _lambda_called(name: exp.Column, block: Block) -> exp.Expr | None:
    """A function of CREATE FUNCTION may stand for a lambda too, unless a column has its name."""
    stored = block.scope.catalog.functions.get(name.name)
    is_free = stored is not None and lookup_name(path_of(name), block) is None
    return _named_lambda(name.name, block.names) or (stored if is_free else None)


def _dictionary_name(name: exp.Column, block: Block) -> exp.Expr:
    is_alias = any(name.name in names.aliases for names in block.names.outwards())
    is_known = qualified(text := ".".join(path_of(name)), block.scope) in block.scope.catalog.tables
    return name if is_alias and not is_known else exp.Literal.string(text)


def _looked_up(name: str, args: Sequence[Expr], build: Builder) -> Expr:
    """What is only checked calls a function that we need not know: every server has the rows."""
    if build.scope.lenient:
        return Opaque(tuple(args), UNKNOWN, not_implemented(f"Function {name}"), name)
    return dictionary_call(name, args, build)


def _apply_named(name: str, node: exp.Expr, args: list[Term], block: Block) -> Term:
    if len(args) != len(node.expressions):
        message = f"Lambda {name} takes {len(node.expressions)} arguments, not {len(args)}"
        raise Error(Code.BAD_ARGUMENTS, message)
    bound = {parameter.name: arg for parameter, arg in zip(node.expressions, args, strict=True)}
    return _body(node, bound, block)._replace(name=f"{name}({names_of(args)})")
