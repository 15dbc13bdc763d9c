"""A physical plan with where its rows lie, and the three movements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from shardjoin.plan.flow import after, runs_in_place
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.placement import Key, KeyColumn, Placement, whole_on
from shardjoin.plan.relation import Aggregate, Filter, Phase, Project, Shared, SortKey
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.expr import Column, Expr, Literal, substitute
from shardjoin.semantics.functions import call, cast, is_deterministic


@dataclass(frozen=True)
class Placed:
    node: Node
    placement: Placement

    @property
    def sites(self) -> tuple[Site, ...]:
        return self.placement.sites

    @property
    def on_coordinator(self) -> bool:
        return self.sites == (COORDINATOR,)

    def then(self, step: Unary) -> Placed:
        """Each site runs `step` on its own rows."""
        node = replace(step, input=self.node)
        return Placed(node, after(node, self.placement))


_Send: TypeAlias = Callable[[Placed, Sequence[Column]], Placed]


def at(site: Site, node: Node, subject: str) -> Placed:
    return Placed(node, whole_on(site, subject))


def shared(rows: Placed) -> Placed:
    """For several readers."""
    return Placed(Shared(rows.node, rows.sites), rows.placement)


def gather(
    rows: Placed, reason: str, to: Site = COORDINATOR, order: tuple[SortKey, ...] = ()
) -> Placed:
    if rows.sites == (to,):
        return rows
    node = Exchange(rows.node, Movement.GATHER, rows.sites, (to,), reason, order=order)
    return at(to, node, rows.placement.subject)


def broadcast(rows: Placed, sites: tuple[Site, ...], reason: str) -> Node:
    """A copy on each site. It is no Placed, since it may only be a side of a join."""
    if len(sites) == 1:
        return gather(rows, reason, sites[0]).node
    return Exchange(rows.node, Movement.BROADCAST, rows.sites, sites, reason)


def repartition(rows: Placed, key: Key, columns: Sequence[Column], reason: str) -> Placed:
    """Send each row where `key` would, with `columns` for its inputs."""
    send = partial(sent, key=key, reason=reason)
    return _merged_there(rows.node, columns, rows.placement.subject, send) or send(rows, columns)


def _merged_there(
    node: Node, columns: Sequence[Column], subject: str, send: _Send
) -> Placed | None:
    """Groups that cross the shards to be merged can go straight to where they are wanted next."""
    match node:
        case Aggregate(phase=Phase.FINAL, input=Exchange(movement=Movement.REPARTITION) as move):
            if set(columns) <= set(node.keys):
                states = send(Placed(move.input, Placement(subject, move.sources)), columns)
                return states.then(node) if runs_in_place(node, states.placement) else None
        case Filter() | Project() if all(map(is_deterministic, node.expressions)):
            items = dict(node.items) if isinstance(node, Project) else {}
            sources = [s for c in columns if isinstance(s := items.get(c, c), Column)]
            if len(sources) == len(columns):
                below = _merged_there(node.input, sources, subject, send)
                return below and below.then(node)
    return None


def sent(rows: Placed, columns: Sequence[Column], key: Key, reason: str) -> Placed:
    parameters = [held.parameter for held in key.columns]
    values = {p: _as_parameter(c, p) for p, c in zip(parameters, columns, strict=True)}
    targets = tuple(dict.fromkeys(key.slots))
    slots = tuple(map(targets.index, key.slots))
    formula = substitute(key.formula, values)
    routed = replace(key, columns=tuple(map(_held, parameters, columns)))
    placement = Placement(rows.placement.subject, targets, routed)
    move = Exchange(rows.node, Movement.REPARTITION, rows.sites, targets, reason, formula, slots)
    return Placed(replace(move, placement=placement), placement)


def hash_key(columns: Sequence[Column], sites: tuple[Site, ...]) -> Key:
    """A key for rows that have none of use. Its inputs are `columns`, which are distinct."""
    nullable = [replace(column, type=column.type.or_null()) for column in columns]
    text = f"a hash of {', '.join(map(str, columns))}"
    return Key.of(call("_shuffleHash", *nullable), sites, text)


def _as_parameter(column: Column, parameter: Column) -> Expr:
    """A value that does not fit, or NULL, matches no stored key and may go anywhere."""
    if column.type.plain == parameter.type.plain and not _loses_null(column, parameter):
        return column
    value: Expr = column
    if _loses_null(column, parameter):
        value = call("ifNull", column, Literal(column.type.plain.default, column.type.plain))
    return cast(value, parameter.type)


def _held(parameter: Column, column: Column) -> KeyColumn:
    if _loses_null(column, parameter):
        return KeyColumn(parameter, frozenset(), frozenset((column,)))
    return KeyColumn(parameter, frozenset((column,)))


def _loses_null(column: Column, parameter: Column) -> bool:
    return column.type.nullable and not parameter.type.nullable
