"""The signatures of SQL functions: what each accepts and what type it gives.

A query is typed before any row is read, and `check` reads none. So a function has two halves under
one name: its signature here, in families/, and its kernel in shard/functions/.
"""

from shardjoin.semantics.functions import families
from shardjoin.semantics.functions.calls import call, can_fail, cast, is_constant, is_deterministic
from shardjoin.semantics.functions.constants import exactly, literal
from shardjoin.semantics.functions.families.casts import convert_for_insert
from shardjoin.semantics.functions.families.lambdas import lambda_parameter_types
from shardjoin.semantics.functions.registry import Function, all_functions, lookup, unknown_function

__all__ = [
    "Function",
    "all_functions",
    "call",
    "can_fail",
    "cast",
    "convert_for_insert",
    "exactly",
    "families",
    "is_constant",
    "is_deterministic",
    "lambda_parameter_types",
    "literal",
    "lookup",
    "unknown_function",
]
