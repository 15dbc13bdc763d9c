"""Writes the list at the end of docs/functions.md from the registries.

Run it as `python -m tests.functions.manual`.
"""

from collections import defaultdict
from pathlib import Path

from shardjoin.rewriter.resolve import CONTEXT_FUNCTIONS
from shardjoin.semantics.aggregates import all_aggregates
from shardjoin.semantics.functions import all_functions

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
MARKER = "<!-- The rest is written by `python -m tests.functions.manual`. -->\n"


def names(function):
    aliases = f" ({', '.join(function.aliases)})" if function.aliases else ""
    return f"`{function.name}`{aliases}"


def scalar_sections():
    families = defaultdict(lambda: defaultdict(list))
    for function in all_functions():
        families[function.family][", ".join(map(str, function.parameters))].append(names(function))
    for family, by_parameters in sorted(families.items()):
        rows = (
            f"| {', '.join(group)} | {parameters} |" for parameters, group in by_parameters.items()
        )
        yield family, "\n".join(["| Functions | Arguments |", "|---|---|", *rows])


def other_sections():
    aggregates = sorted(all_aggregates(), key=lambda function: function.name.lower())
    kinds = {
        "Aggregates": lambda f: not (f.window_only or f.approximate),
        "Aggregates that [estimate](aggregation.md#estimates)": lambda f: f.approximate,
        "Window functions": lambda f: f.window_only,
    }
    yield "The query and its session", ", ".join(f"`{n}`" for n in sorted(CONTEXT_FUNCTIONS))
    for title, belongs in kinds.items():
        yield title, ", ".join(names(function) for function in aggregates if belongs(function))


def current_page():
    head = PAGE.read_text().partition(MARKER)[0]
    sections = (*scalar_sections(), *other_sections())
    return head + MARKER + "".join(f"\n## {title}\n\n{body}\n" for title, body in sections)


if __name__ == "__main__":
    PAGE.write_text(current_page())
