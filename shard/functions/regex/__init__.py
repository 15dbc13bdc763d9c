"""Regular expressions, with RE2's syntax and meaning, in time that is linear in the text.

Arrow's RE2 is quick to say whether a string matches, and slow to say where. So the patterns that
people mostly write (classes, repeats, groups, alternatives) also become a program for a small
backtracking machine. It has a budget of steps for each row, and RE2 takes the rows that exceed it.

    pattern ──▶ program ──▶ machine ──▶ spans of the groups ──▶ extract, replace, split
       │           │ none       │ gave up
       └───────────┴────────────┴─────▶ RE2
"""

from shardjoin.shard.functions.regex.matching import Regex, regex
from shardjoin.shard.functions.regex.re2 import escape

__all__ = ["Regex", "escape", "regex"]
