"""Values in JSON text. The path is keys, and positions from 1 or from -1."""

from __future__ import annotations

from semantics.functions.parameters import INTEGER, TEXT, any_number_of, either
from semantics.functions.registry import Family
from semantics.types import FLOAT64, INT64, STRING, UINT8, UINT64, array_of

family = Family("JSON")

_PATH = [TEXT, any_number_of(either(TEXT, INTEGER))]
family.define("isValidJSON", [TEXT], UINT8)
family.define("JSONHas JSONExtractBool", _PATH, UINT8)
family.define("JSONLength JSONExtractUInt", _PATH, UINT64)
family.define("JSONExtractInt", _PATH, INT64)
family.define("JSONExtractFloat", _PATH, FLOAT64)
family.define("JSONExtractString JSONExtractRaw", _PATH, STRING)
family.define("JSONExtractKeys JSONExtractArrayRaw", _PATH, array_of(STRING))
