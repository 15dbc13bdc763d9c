"""Values as text and text as values, the way that ClickHouse writes and reads them."""

from shardjoin.shard.functions.text.reading import from_text
from shardjoin.shard.functions.text.writing import is_textual, to_quoted_text, to_text

__all__ = ["from_text", "is_textual", "to_quoted_text", "to_text"]
