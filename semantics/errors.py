"""The one exception that reaches users, under ClickHouse's codes."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Code(IntEnum):
    """ClickHouse's error codes, by their names there."""

    UNSUPPORTED_METHOD = 1
    CANNOT_PARSE_TEXT = 6
    THERE_IS_NO_COLUMN = 8
    NOT_FOUND_COLUMN_IN_BLOCK = 10
    PARAMETER_OUT_OF_BOUND = 12
    DUPLICATE_COLUMN = 15
    NO_SUCH_COLUMN_IN_TABLE = 16
    NUMBER_OF_COLUMNS_DOESNT_MATCH = 20
    CANNOT_PARSE_ESCAPE_SEQUENCE = 25
    CANNOT_PARSE_INPUT_ASSERTION_FAILED = 27
    CANNOT_READ_ALL_DATA = 33
    BAD_ARGUMENTS = 36
    CANNOT_PARSE_DATE = 38
    CHECKSUM_DOESNT_MATCH = 40
    CANNOT_PARSE_DATETIME = 41
    NUMBER_OF_ARGUMENTS_DOESNT_MATCH = 42
    ILLEGAL_TYPE_OF_ARGUMENT = 43
    ILLEGAL_COLUMN = 44
    UNKNOWN_FUNCTION = 46
    UNKNOWN_IDENTIFIER = 47
    NOT_IMPLEMENTED = 48
    LOGICAL_ERROR = 49
    UNKNOWN_TYPE = 50
    EMPTY_LIST_OF_COLUMNS_QUERIED = 51
    TYPE_MISMATCH = 53
    STORAGE_REQUIRES_PARAMETER = 55
    UNKNOWN_STORAGE = 56
    TABLE_ALREADY_EXISTS = 57
    ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER = 59
    UNKNOWN_TABLE = 60
    SYNTAX_ERROR = 62
    UNKNOWN_AGGREGATE_FUNCTION = 63
    ARGUMENT_OUT_OF_BOUND = 69
    CANNOT_CONVERT_TYPE = 70
    CANNOT_PARSE_NUMBER = 72
    UNKNOWN_FORMAT = 73
    CANNOT_WRITE_TO_FILE_DESCRIPTOR = 75
    CANNOT_OPEN_FILE = 76
    INCORRECT_QUERY = 80
    UNKNOWN_DATABASE = 81
    DATABASE_ALREADY_EXISTS = 82
    RECEIVED_ERROR_FROM_REMOTE_IO_SERVER = 86
    EMPTY_LIST_OF_COLUMNS_PASSED = 90
    UNKNOWN_PACKET_FROM_CLIENT = 99
    UNEXPECTED_PACKET_FROM_CLIENT = 101
    FILE_DOESNT_EXIST = 107
    NO_DATA_TO_INSERT = 108
    UNKNOWN_SETTING = 115
    INCORRECT_DATA = 117
    INCOMPATIBLE_COLUMNS = 122
    INCORRECT_RESULT_OF_SCALAR_SUBQUERY = 125
    TOO_LARGE_ARRAY_SIZE = 128
    TOO_LARGE_STRING_SIZE = 131
    AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS = 133
    NO_ELEMENTS_IN_CONFIG = 139
    SAMPLING_NOT_SUPPORTED = 141
    ILLEGAL_DIVISION = 153
    TOO_MANY_ROWS = 158
    TIMEOUT_EXCEEDED = 159
    TOO_SLOW = 160
    TOO_DEEP_SUBQUERIES = 162
    READONLY = 164
    TOO_DEEP_AST = 167
    TOO_BIG_AST = 168
    BAD_TYPE_OF_FIELD = 169
    CYCLIC_ALIASES = 174
    MULTIPLE_EXPRESSIONS_FOR_ALIAS = 179
    ILLEGAL_FINAL = 181
    ILLEGAL_PREWHERE = 182
    ILLEGAL_AGGREGATION = 184
    SIZES_OF_ARRAYS_DONT_MATCH = 190
    SET_SIZE_LIMIT_EXCEEDED = 191
    UNKNOWN_USER = 192
    WRONG_PASSWORD = 193
    REQUIRED_PASSWORD = 194
    IP_ADDRESS_NOT_ALLOWED = 195
    TOO_MANY_SIMULTANEOUS_QUERIES = 202
    ALIAS_REQUIRED = 206
    AMBIGUOUS_IDENTIFIER = 207
    NETWORK_ERROR = 210
    NOT_AN_AGGREGATE = 215
    QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING = 216
    NO_FILE_IN_DATA_PART = 226
    NO_SUCH_DATA_PART = 232
    ABORTED = 236
    MEMORY_LIMIT_EXCEEDED = 241
    NOT_ENOUGH_SPACE = 243
    CORRUPTED_DATA = 246
    INVALID_PARTITION_VALUE = 248
    TOO_MANY_PARTS = 252
    UNION_ALL_RESULT_STRUCTURES_MISMATCH = 258
    INFINITE_LOOP = 269
    CANNOT_DECOMPRESS = 271
    ALL_CONNECTION_TRIES_FAILED = 279
    INDEX_OF_POSITIONAL_ARGUMENT_IS_OUT_OF_RANGE = 282
    TOO_FEW_LIVE_REPLICAS = 285
    UNKNOWN_FORMAT_VERSION = 287
    DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED = 288
    DATABASE_ACCESS_DENIED = 291
    TOO_DEEP_RECURSION = 306
    TOO_MANY_BYTES = 307
    INVALID_CONFIG_PARAMETER = 318
    VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE = 321
    SUPPORT_IS_DISABLED = 344
    CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN = 349
    DATA_TYPE_CANNOT_BE_USED_IN_TABLES = 370
    SESSION_NOT_FOUND = 372
    SESSION_IS_LOCKED = 373
    CANNOT_PARSE_UUID = 376
    NO_COMMON_TYPE = 386
    CANNOT_ASSIGN_OPTIMIZE = 388
    QUERY_WAS_CANCELLED = 394
    FUNCTION_THROW_IF_VALUE_IS_NON_ZERO = 395
    TOO_MANY_ROWS_OR_BYTES = 396
    QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW = 397
    INVALID_JOIN_ON_EXPRESSION = 403
    DECIMAL_OVERFLOW = 407
    EXPECTED_ALL_OR_ANY = 417
    MULTIPLE_ASSIGNMENTS_TO_COLUMN = 419
    CANNOT_UPDATE_COLUMN = 420
    CANNOT_COMPILE_REGEXP = 427
    UNKNOWN_CODEC = 432
    INVALID_LIMIT_EXPRESSION = 440
    BAD_DATABASE_FOR_TEMPORARY_TABLE = 442
    BAD_TTL_EXPRESSION = 450
    UNKNOWN_QUERY_PARAMETER = 456
    BAD_QUERY_PARAMETER = 457
    CANNOT_PARSE_BOOL = 467
    VIOLATED_CONSTRAINT = 469
    INVALID_WITH_FILL_EXPRESSION = 475
    WITH_TIES_WITHOUT_ORDER_BY = 476
    PATH_ACCESS_DENIED = 481
    ACCESS_DENIED = 497
    FILE_ALREADY_EXISTS = 504
    AUTHENTICATION_FAILED = 516
    ALTER_OF_COLUMN_IS_FORBIDDEN = 524
    DATA_TYPE_CANNOT_BE_USED_IN_KEY = 549
    EXPECTED_ALL_OR_DISTINCT = 558
    NO_SUCH_PROJECTION_IN_TABLE = 582
    FUNCTION_ALREADY_EXISTS = 609
    CANNOT_DROP_FUNCTION = 610
    CANNOT_EXTRACT_TABLE_STRUCTURE = 636
    CANNOT_PARSE_IPV4 = 675
    CANNOT_PARSE_IPV6 = 676
    UNKNOWN_ELEMENT_OF_ENUM = 691
    CLUSTER_DOESNT_EXIST = 701
    TABLE_NOT_EMPTY = 705
    TABLE_IS_PERMANENTLY_READ_ONLY = 774

    @classmethod
    def _missing_(cls, value: object) -> Code | None:
        """A server behind the gateway has codes that we never raise."""
        if not isinstance(value, int):
            return None
        code = int.__new__(cls, value)
        code._name_, code._value_ = f"CODE_{value}", value
        return code


class Error(Exception):
    """A refused or failed statement. For a mistake in SQL, `line` and `column` count from 1."""

    def __init__(
        self, code: Code, message: str, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = int(code)
        self.name = code.name
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = "" if self.line is None else f" (line {self.line}, column {self.column})"
        return f"Code: {self.code}. DB::Exception: {self.message}{place}. ({self.name})"

    def at(self, line: int | None, column: int | None) -> Error:
        """Give the error a place unless it has one: the innermost is the most exact."""
        if self.line is None:
            self.line, self.column = line, column
        return self

    def reworded(self, message: str) -> Error:
        """A plain copy with the same code and place."""
        return Error(Code(self.code), message, self.line, self.column)


def not_implemented(feature: str) -> Error:
    return Error(Code.NOT_IMPLEMENTED, f"{feature} is not implemented")


def near(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower()[:100], by_lower, n=1)
    return f". Maybe you meant {by_lower[matches[0]]}" if matches else ""
