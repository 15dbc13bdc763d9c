"""Time zones, by their IANA names."""

from __future__ import annotations

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from shardjoin.semantics.errors import Code, Error

DAY = 86_400
EPOCH = datetime(1970, 1, 1)
# Python's calendar ends in the years 1 and 9999; no zone changes its offset near either.
_EARLIEST, _LATEST = -719_000 * DAY, 2_932_000 * DAY


@lru_cache(maxsize=1024)
def load_zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    import zoneinfo  # slow to import, and most queries name no zone

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Error(Code.BAD_ARGUMENTS, f"Cannot load time zone {name[:100]!r}") from None


def offset_at(instant: int, zone: str) -> int:
    """How many seconds the zone's clocks are ahead of UTC at a Unix time."""
    moment = _naive(instant).replace(tzinfo=UTC).astimezone(load_zone(zone))
    return int((moment.utcoffset() or timedelta()).total_seconds())


def instant_of(local: int, zone: str) -> int:
    """The Unix time when the zone's clocks show `local`; the earlier one if there is a choice."""
    moment = _naive(local).replace(tzinfo=load_zone(zone))
    offsets = (moment.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return local - int(max(offsets).total_seconds())


def day_start(day: int, zone: str) -> int:
    """The first instant of a day: where the clocks skip midnight, the moment that they do."""
    early = instant_of(day * DAY, zone)
    skipped = day * DAY - early - offset_at(early, zone)
    seconds = range(early, early + skipped + 1)
    return seconds[bisect_left(seconds, day * DAY, key=lambda s: s + offset_at(s, zone))]


def _naive(seconds: int) -> datetime:
    return EPOCH + timedelta(seconds=min(max(seconds, _EARLIEST), _LATEST))
