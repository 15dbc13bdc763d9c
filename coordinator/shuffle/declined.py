"""Why a query cannot take the shuffled route."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.semantics.errors import Code, Error


@dataclass(frozen=True)
class Declined:
    """The query is to be forwarded. If the server refuses it too, that is the client's answer."""

    reason: str


def declined(reason: str) -> Error:
    """While a query is prepared, any error that we raise declines it, the resolver's included."""
    return Error(Code.NOT_IMPLEMENTED, reason)
