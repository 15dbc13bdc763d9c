"""An error as clients of ClickHouse expect it: before a result, or in the middle of one."""

from __future__ import annotations

import logging

from starlette.responses import Response

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import as_error
from shardjoin.upstream.errors import Refusal

log = logging.getLogger("shardjoin.server")

_MAX_TRAILER_BYTES = 16_000  # clients look for it in the last 16 KiB

# ClickHouse's statuses, in which any other code is 500, and then those of this server's refusals.
_STATUSES = {
    400: """BAD_ARGUMENTS CANNOT_COMPILE_REGEXP CANNOT_PARSE_DATE CANNOT_PARSE_DATETIME
        CANNOT_PARSE_ESCAPE_SEQUENCE CANNOT_PARSE_INPUT_ASSERTION_FAILED CANNOT_PARSE_NUMBER
        CANNOT_PARSE_TEXT CANNOT_PARSE_UUID DUPLICATE_COLUMN ILLEGAL_COLUMN INCORRECT_DATA
        SYNTAX_ERROR THERE_IS_NO_COLUMN TOO_BIG_AST TOO_DEEP_AST TYPE_MISMATCH
        VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE CANNOT_DECOMPRESS""",
    403: "AUTHENTICATION_FAILED ACCESS_DENIED PATH_ACCESS_DENIED",
    404: """UNKNOWN_AGGREGATE_FUNCTION UNKNOWN_DATABASE UNKNOWN_FORMAT UNKNOWN_FUNCTION
        UNKNOWN_IDENTIFIER UNKNOWN_SETTING UNKNOWN_STORAGE UNKNOWN_TABLE UNKNOWN_TYPE""",
    408: "TIMEOUT_EXCEEDED",
    413: "TOO_MANY_BYTES",
    501: "NOT_IMPLEMENTED",
    503: "CANNOT_OPEN_FILE TOO_MANY_SIMULTANEOUS_QUERIES",
}
_STATUS = {Code[name]: status for status, names in _STATUSES.items() for name in names.split()}


def error_response(exception: Exception) -> Response:
    error = reported(exception)
    headers = {"X-ClickHouse-Exception-Code": str(error.code)}
    if isinstance(error, Refusal):  # an upstream's, which its clients know how to read
        return Response(error.body, error.status, headers, "text/plain")
    return Response(_text(error), _STATUS.get(Code(error.code), 500), headers, "text/plain")


def error_trailer(exception: Exception, tag: str) -> bytes:
    """`tag` was sent in a header, so that no value in the result can pose as an error."""
    error = reported(exception)
    brief = Error(Code(error.code), error.message[: _MAX_TRAILER_BYTES // 5])
    brief.name = error.name
    text = _text(brief)
    opening, closing = f"\r\n__exception__\r\n{tag}\r\n", f"{len(text)} {tag}\r\n__exception__\r\n"
    return opening.encode() + text + closing.encode()


def reported(exception: Exception) -> Error:
    error = as_error(exception)
    if error.code == Code.LOGICAL_ERROR and not isinstance(error, Refusal):
        log.error("%s\n%s", error, "".join(getattr(error, "__notes__", ())))
    return error


def _text(error: Error) -> bytes:
    return f"{error}\n".encode(errors="backslashreplace")
