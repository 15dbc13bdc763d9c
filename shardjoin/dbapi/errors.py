"""PEP 249's exceptions. Each is also a `shardjoin.Error`, with ClickHouse's code."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from contextlib import contextmanager

from shardjoin.semantics import errors
from shardjoin.semantics.errors import Code


class Warning(builtins.Warning):
    """Never raised."""


class Error(errors.Error):
    pass


class InterfaceError(Error):
    """A closed connection or cursor was used."""


class DatabaseError(Error):
    pass


class DataError(DatabaseError):
    """A value cannot be read, converted or computed."""


class OperationalError(DatabaseError):
    """A limit was reached, or a node, a disk or a file failed."""


class IntegrityError(DatabaseError):
    """Never raised: there are no constraints."""


class InternalError(DatabaseError):
    """A fault in shardjoin."""


class ProgrammingError(DatabaseError):
    """A mistake in a statement or a call."""


class NotSupportedError(DatabaseError):
    pass


_NAMES: dict[type[Error], str] = {
    DataError: """ARGUMENT_OUT_OF_BOUND BAD_QUERY_PARAMETER CANNOT_CONVERT_TYPE DECIMAL_OVERFLOW
        CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN ILLEGAL_DIVISION INCORRECT_DATA TOO_LARGE_ARRAY_SIZE
        TOO_LARGE_STRING_SIZE UNKNOWN_ELEMENT_OF_ENUM VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE""",
    OperationalError: """ABORTED ALL_CONNECTION_TRIES_FAILED CANNOT_OPEN_FILE CHECKSUM_DOESNT_MATCH
        CANNOT_WRITE_TO_FILE_DESCRIPTOR CORRUPTED_DATA FILE_DOESNT_EXIST INVALID_CONFIG_PARAMETER
        MEMORY_LIMIT_EXCEEDED NETWORK_ERROR NO_FILE_IN_DATA_PART NOT_ENOUGH_SPACE
        QUERY_WAS_CANCELLED SET_SIZE_LIMIT_EXCEEDED TIMEOUT_EXCEEDED""",
    InternalError: "LOGICAL_ERROR",
    NotSupportedError: "NOT_IMPLEMENTED",
}
_KINDS = {Code[name]: kind for kind, names in _NAMES.items() for name in names.split()}
_KINDS |= {code: DataError for code in Code if code.name.startswith("CANNOT_PARSE")}


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except errors.Error as error:
        code = Code(error.code)
        kind = _KINDS.get(code, ProgrammingError)
        raise kind(code, error.message, error.line, error.column) from error.__cause__
