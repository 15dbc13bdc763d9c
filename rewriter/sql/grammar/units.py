"""Every spelling of a unit of time, with the name that functions give it."""

_UNITS = {
    "Nanosecond": ("NS",),
    "Microsecond": ("MCS",),
    "Millisecond": ("MS",),
    "Second": ("SS", "S"),
    "Minute": ("MI", "N"),
    "Hour": ("HH", "H"),
    "Day": ("DD", "D"),
    "Week": ("WK", "WW"),
    "Month": ("MM", "M"),
    "Quarter": ("QQ", "Q"),
    "Year": ("YYYY", "YY"),
}
UNITS = {
    spelling: unit
    for unit, short in _UNITS.items()
    for spelling in (unit.upper(), f"{unit.upper()}S", f"SQL_TSI_{unit.upper()}", *short)
}
