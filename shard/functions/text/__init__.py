"""Values as text and text as values, the way that ClickHouse writes and reads them.

Casts, VALUES and the text formats all go through here, so they cannot disagree on a value.
"""

from shardjoin.shard.functions.text.reading import from_text
from shardjoin.shard.functions.text.writing import is_textual, to_quoted_text, to_text

__all__ = ["from_text", "is_textual", "to_quoted_text", "to_text"]
