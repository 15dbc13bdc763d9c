"""Values in JSON text. The path is keys, and positions from 1 or from -1."""

from __future__ import annotations

from functools import partial

from shardjoin.semantics.functions.parameters import INTEGER, TEXT, any_number_of, either
from shardjoin.semantics.functions.registry import Family
from shardjoin.semantics.types import FLOAT64, INT64, STRING, UINT8, UINT64, array_of

family = Family("JSON")

_define = partial(family.define, keeps_low_cardinality=False)
_PATH = [TEXT, any_number_of(either(TEXT, INTEGER))]
_define("isValidJSON", [TEXT], UINT8)
_define("JSONHas JSONExtractBool", _PATH, UINT8)
_define("JSONLength JSONExtractUInt", _PATH, UINT64)
_define("JSONExtractInt", _PATH, INT64)
_define("JSONExtractFloat", _PATH, FLOAT64)
_define("JSONExtractString JSONExtractRaw", _PATH, STRING)
_define("JSONExtractKeys JSONExtractArrayRaw", _PATH, array_of(STRING))
