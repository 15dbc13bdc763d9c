"""ClickHouse's other settings: those that only tune it, and those that we cannot honour.

clickhouse.txt has every name with its default, and tuning.txt says which may be changed freely.
"""

from __future__ import annotations

import re
from fnmatch import translate
from functools import cache
from importlib.resources import files

_TRUTH = {"true": "1", "false": "0"}


def only_tunes(name: str) -> bool:
    return bool(_tuning_names().fullmatch(name))


def is_harmless(name: str, text: str) -> bool:
    """Whether we behave as ClickHouse does with this value."""
    return text in (clickhouse_defaults()[name], _allowed_values().get(name)) or only_tunes(name)


def can_change(name: str) -> bool:
    return only_tunes(name) or name in _allowed_values()


def normalized(name: str, text: str) -> str:
    """As system.settings shows a value."""
    is_number = clickhouse_defaults().get(name, "").isdecimal()
    return _TRUTH.get(text.lower(), text) if is_number else text


@cache
def clickhouse_defaults() -> dict[str, str]:
    """Every name in system.settings of ClickHouse 26.11, with its default."""
    lines = _lines("clickhouse.txt")
    return {name: default for name, _, default in (line.partition("=") for line in lines)}


@cache
def _tuning() -> frozenset[str]:
    return frozenset(" ".join(x for x in _lines("tuning.txt") if not x.startswith("#")).split())


@cache
def _allowed_values() -> dict[str, str]:
    return dict(word.split("=") for word in _tuning() if "=" in word)


@cache
def _tuning_names() -> re.Pattern[str]:
    exceptions = "|".join(translate(word[1:]) for word in _tuning() if word[0] == "!")
    names = "|".join(translate(word) for word in _tuning() if word[0] != "!" and "=" not in word)
    return re.compile(f"(?!{exceptions})(?:{names})")


def _lines(file: str) -> list[str]:
    return files(__package__).joinpath(file).read_text("utf-8").splitlines()
