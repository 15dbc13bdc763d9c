"""The way that one statement takes, and what the gateway is told about choosing it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from shardjoin.coordinator.shuffle import PreparedShuffle
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings.values import read

FORWARDED, SHUFFLED = "forwarded", "shuffled"
UNCHANGED = "it needs no change"
ROUTE_SETTING, BROADCAST_SETTING = "gateway_route", "gateway_broadcast_rows"
BROADCAST_ROWS = 1_000_000


@dataclass(frozen=True)
class GatewayPolicy:
    observe_only: bool = False  # change no statement, and log what would have been done
    strict: bool = False  # refuse what cannot be checked

    def __post_init__(self) -> None:
        if self.observe_only and self.strict:
            raise Error(Code.BAD_ARGUMENTS, "A gateway that only observes cannot be strict")


@dataclass(frozen=True)
class StatementRoute:
    reason: str
    sql: str  # what is forwarded
    shuffle: PreparedShuffle | None = None
    details: tuple[str, ...] = ()  # for EXPLAIN
    is_unchecked: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)  # that go with it
    premise: Callable[[], bool] | None = None  # to be asked while the statement is on its way

    @property
    def name(self) -> str:
        return SHUFFLED if self.shuffle else FORWARDED

    def observed(self, sql: str) -> StatementRoute:
        """The statement as written, with what would have been done."""
        is_changed = self.sql != sql or self.settings
        how = SHUFFLED if self.shuffle else "rewritten" if is_changed else ""
        reason = f"observed: it would be {how}: {self.reason}" if how else self.reason
        return StatementRoute(reason, sql, is_unchecked=self.is_unchecked)


@dataclass(frozen=True)
class Wishes:
    """The settings that are for the gateway, and that no server is sent."""

    route: str = "auto"
    broadcast_rows: int = BROADCAST_ROWS

    @classmethod
    def of(cls, settings: Mapping[str, str]) -> Wishes:
        route = settings.get(ROUTE_SETTING, "auto").lower()
        if route not in ("auto", FORWARDED, SHUFFLED):
            message = f"{ROUTE_SETTING} must be auto, {FORWARDED} or {SHUFFLED}"
            raise Error(Code.BAD_ARGUMENTS, message)
        rows = read(BROADCAST_SETTING, settings.get(BROADCAST_SETTING, BROADCAST_ROWS), int)
        assert isinstance(rows, int)
        return cls(route, rows)


def is_own_setting(name: str, value: str) -> bool:
    is_auto = name == MODE_SETTING and value.lower() == "auto"
    return is_auto or name in (ROUTE_SETTING, BROADCAST_SETTING)
