"""Reads a date or a time from text, in the forms that ClickHouse calls best effort."""

from __future__ import annotations

import re
from datetime import date
from functools import cache

from shardjoin.semantics.zones import DAY, EPOCH, instant_of

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_DATE = r"([0-9]{4})(?:[^0-9]([0-9]{1,2})[^0-9]([0-9]{1,2})|([0-9]{2})([0-9]{2}))"
_MONTH = "(?P<name>" + "|".join(f"{m[:3]}(?:{m[3:]})?" for m in MONTHS) + ")"
_WEEKDAY = "(?:(?:" + "|".join(f"{d[:3]}(?:{d[3:]})?" for d in WEEKDAYS) + "),? +)?"
_DATE_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?",
    r"(?P<year>\d{4})(?:(?P<month>\d\d)(?P<day>\d\d)?)?",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]+(?P<year>\d{{4}}|\d\d)",
    rf"{_MONTH} +(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,? +)?(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[-/. ]{_MONTH}[-/. ](?P<day>\d\d?)",
)
_TIME = (
    r"(?:(?:T|,? +|(?<=\d{8}))(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<seconds>\d\d)"
    r"(?:\.(?P<fraction>\d+))?)?)? *(?P<half>[AP]M)?"
    r" *(?P<zone>Z|UTC|GMT|MSK|MSD)?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
    r"|(?P<utc>Z))?"
)
# In seconds, or in milliseconds, microseconds or nanoseconds.
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\.(\d+)|(?<=\d{10})((?:\d{3}){1,3}))?", re.ASCII)
_YEAR_AFTER_TIME = re.compile(r"(.*[a-z] +\d\d?) +(\d\d?:\d\d:\d\d(?: [A-Z]{3})?) +(\d{4})")
# A date with no year, a time, or both, as in syslog's `Jan  5 10:30:00`.
_YEARLESS = (
    rf"{_WEEKDAY}(?P<date>{_MONTH}(?: +\d\d?)?|\d\d? *[a-z]{{3,9}}|\d\d?(?:[-/.]\d\d?)?)?"
    r"(?:(?:^| +)(?P<time>\d\d?:.*))?"
)
_ZONE_HOURS = {"MSK": 3, "MSD": 4}


def parse_date(text: str) -> int | None:
    """Days since 1970, as a cast reads them: February 30 is in March, and month 13 is day 0."""
    found = re.fullmatch(_DATE + r"(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]*)?)?", text)
    if not found:
        return None
    year, month, day = (int(group) for group in found.groups() if group)
    first = _days(year, month, 1)
    return first + day - 1 if first is not None and 1 <= day <= 31 else 0


def parse_instant(text: str, scale: int, zone: str, month_first: bool = False) -> int | None:
    """Ticks of 10**-scale seconds since 1970. `zone` serves where the text names none."""
    text = text.strip(" ")
    if found := _UNIX_TIME.fullmatch(text):
        return _ticks(int(found[1]), found[2] or found[3], scale)
    if text in ("0000-00-00", "0000-00-00 00:00:00"):
        return 0
    if len(text) < 50 and (found := _YEAR_AFTER_TIME.fullmatch(text)):  # as `date` prints it
        text = f"{found[1]} {found[3]} {found[2]}"
    found = next(filter(None, (form.fullmatch(text) for form in _forms())), None)
    if not found:
        return None
    fields = {name: value for name, value in found.groupdict().items() if value}
    days, seconds = _date_of(fields, month_first), _time_of(fields)
    if days is None or seconds is None:
        return None
    local, offset = days * DAY + seconds, _offset_of(fields)
    instant = instant_of(local, zone) if offset is None else local - offset
    return _ticks(instant, fields.get("fraction"), scale)


def with_year(text: str, year: int) -> str | None:
    """A text that names no year, as one that `parse_instant` reads."""
    found = re.fullmatch(_YEARLESS, text.strip(" "), re.IGNORECASE | re.ASCII)
    if not (found and (found["date"] or found["time"])):
        return None
    day = found["date"] or "1"
    separator = " " if re.search("[A-Za-z]", day) else "/1/" if day.isdigit() else "/"
    return f"{day}{separator}{year} {found['time'] or ''}"


@cache
def _forms() -> list[re.Pattern[str]]:
    return [re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE | re.ASCII) for form in _DATE_FORMS]


def _date_of(fields: dict[str, str], month_first: bool) -> int | None:
    year, month, day = (int(fields.get(name, 1)) for name in ("year", "month", "day"))
    if len(fields["year"]) == 2:
        year += 1900 if year >= 70 else 2000
    if "name" in fields:
        month = 1 + [name[:3] for name in MONTHS].index(fields["name"][:3].title())
    if "first" in fields:
        day, month = int(fields["first"]), int(fields["second"])
        if (month_first and day <= 12) or month > 12:
            day, month = month, day
    return _days(year, month, day)


def _time_of(fields: dict[str, str]) -> int | None:
    hour, minute, second = (int(fields.get(name, 0)) for name in ("hour", "minute", "seconds"))
    if "half" in fields and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"].upper() == "PM")
    is_time = (hour < 24 and minute < 60 and second <= 60) or (hour, minute, second) == (24, 0, 0)
    return hour * 3600 + minute * 60 + second if is_time else None


def _offset_of(fields: dict[str, str]) -> int | None:
    if "sign" in fields:
        offset = int(fields["hours"]) * 3600 + int(fields.get("minutes", 0)) * 60
        return -offset if fields["sign"] == "-" else offset
    zone = fields.get("zone") or fields.get("utc")
    return _ZONE_HOURS.get(zone.upper(), 0) * 3600 if zone else None


def _days(year: int, month: int, day: int) -> int | None:
    try:
        return (date(year, month, day) - EPOCH.date()).days
    except ValueError:
        return None


def _ticks(seconds: int, fraction: str | None, scale: int) -> int:
    return int(seconds * 10**scale) + int((fraction or "")[:scale].ljust(scale, "0") or 0)
