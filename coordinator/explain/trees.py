"""The trees that EXPLAIN shows: the syntax, the plan, and the operators that run it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from sqlglot import exp

from shardjoin.coordinator.explain.names import renaming
from shardjoin.coordinator.explain.step import Step
from shardjoin.coordinator.explain.wording import describe
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.physical import Algorithm, Exchange, JoinRows
from shardjoin.plan.relation import Shared
from shardjoin.plan.topology import COORDINATOR, Site, site_name
from shardjoin.shard.context import StepStats

_TRANSFORMS = {"Limit": "Limit", "Union": "Concat", "Sorting": "MergeSortingTransform"}


def syntax_tree(node: exp.Expr) -> Step:
    """A name or a literal is a leaf, however many nodes the parser made of it."""
    if isinstance(node, exp.Column | exp.Identifier):
        parts = node.parts if isinstance(node, exp.Column) else [node]
        return Step("Identifier", ".".join(part.name for part in parts))
    words = [value for value in node.args.values() if isinstance(value, str)]
    words += [name.rstrip("_") for name, value in node.args.items() if value is True]
    children = tuple(map(syntax_tree, node.iter_expressions()))
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc | exp.CombinedAggFunc):
        return Step("Function", node.name, children)
    name = "SelectQuery" if isinstance(node, exp.Select) else type(node).__name__
    return Step(name, " ".join(word for word in words if word not in ("", "is_string")), children)


def plan_tree(
    root: Node, measured: Mapping[Node, Mapping[Site, StepStats]], *, header: bool = False
) -> Step:
    numbers: dict[Node, int] = {}

    def step(node: Node) -> Step:
        if node in numbers:
            return Step(f"Shared {numbers[node]}", "as above")
        name, description = describe(node)
        if isinstance(node, Shared):
            name = f"{name} {numbers.setdefault(node, len(numbers) + 1)}"
        by_site = measured.get(node, {})
        return Step(
            name,
            description,
            children=tuple(map(step, node.inputs)),
            reason=_reason(node),
            header=tuple((c.id, str(c.type)) for c in node.columns) if header else (),
            measured={site_name(site): by_site[site] for site in sorted(by_site)},
        )

    return _renamed(step(root), renaming(root))


def profile(root: Node, measured: Mapping[Node, Mapping[Site, StepStats]]) -> dict[str, object]:
    """The plan as data for a picture."""
    return plan_tree(root, measured).as_data()


def _renamed(step: Step, rename: Callable[[str], str]) -> Step:
    return replace(
        step,
        description=rename(step.description),
        reason=rename(step.reason),
        header=tuple((rename(name), type_) for name, type_ in step.header),
        children=tuple(_renamed(child, rename) for child in step.children),
    )


def _reason(node: Node) -> str:
    if isinstance(node, Exchange):
        return node.reason
    return node.note if isinstance(node, Unary | JoinRows) else ""


def pipeline_tree(root: Node) -> Step:
    """`a → b` counts an operator's streams in and out, on each site that runs it."""
    return _renamed(_pipeline(root, (COORDINATOR,), set()), renaming(root))


def _pipeline(node: Node, sites: tuple[Site, ...], shown: set[Node]) -> Step:
    if node in shown:
        return Step("SharedTransform", "as above")
    shown.add(node)
    sites = node.sites if isinstance(node, Shared) else sites
    copies = f" on {len(sites)} shards" if len(sites) > 1 else ""
    name, description = describe(node)
    if isinstance(node, Exchange):
        receiver = "MergingSortedTransform" if node.order else "Exchange"
        streams = f"{receiver} {len(node.sources)} → {len(node.targets)}"
        source = _pipeline(node.input, node.sources, shown)
        return Step(streams, description, (source,), node.reason)
    children = tuple(_pipeline(source, sites, shown) for source in node.inputs)
    if isinstance(node, JoinRows):
        return _join_pipeline(node, children, copies)
    if not children:
        return Step(f"{name} 0 → 1{copies}", description)
    return Step(_TRANSFORMS.get(name, f"{name}Transform") + copies, children=children)


def _join_pipeline(node: JoinRows, sides: tuple[Step, ...], copies: str) -> Step:
    if node.presorted:
        return Step(f"MergeJoinTransform 2 → 1{copies}", children=sides)
    if node.algorithm is Algorithm.MERGE:
        sorts = tuple(Step(f"MergeSortingTransform{copies}", children=(s,)) for s in sides)
        return Step(f"MergeJoinTransform 2 → 1{copies}", children=sorts)
    build = Step(f"FillingRightJoinSide{copies}", children=sides[1:])
    return Step(f"JoiningTransform 2 → 1{copies}", children=(sides[0], build))
