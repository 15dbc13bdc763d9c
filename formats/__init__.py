"""ClickHouse's data formats, and Arrow and Python values, in and out."""

from shardjoin.formats.output import write

__all__ = ["write"]
