"""String, FixedString, UUID and Enum."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from functools import partial

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, quote, to_bytes
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import TypeText, family, named
from shardjoin.semantics.types.numbers import common_number

MAX_FIXED_STRING = 0xFFFFFF
_UUID_TEXT = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{32}")


def fixed_string(length: int) -> DataType:
    if not 1 <= length <= MAX_FIXED_STRING:
        message = f"The size of a FixedString must be from 1 to {MAX_FIXED_STRING}, not {length}"
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, message)
    return DataType(Kind.FIXED_STRING, length=length)


@describes(Kind.STRING, Kind.FIXED_STRING)
class _ByteString(Descriptor):
    is_textual = is_escaped = True

    def name(self, type_: DataType) -> str:
        return f"FixedString({type_.length})" if type_.length else "String"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.BYTES, 8 * type_.length)

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return STRING if all(t.is_string or t.kind is Kind.ENUM for t in types) else None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        data = to_bytes(text)
        if len(data) > type_.length > 0:
            raise Error(Code.TOO_LARGE_STRING_SIZE, f"String too long for type {type_}")
        return data.ljust(type_.length, b"\0")

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, bytes)
        return from_bytes(value)


@describes(Kind.UUID)
class _Uuid(Descriptor):
    """Its bytes are in the order that they are written. ClickHouse has two 64-bit halves."""

    is_textual = True
    parse_error = Code.CANNOT_PARSE_UUID
    key_order = (slice(8, 16), slice(0, 8))
    reversed_bytes = 8

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.BYTES, 128)

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return bytes.fromhex(text.replace("-", "")) if _UUID_TEXT.fullmatch(text) else None

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, bytes)
        return str(uuid.UUID(bytes=value))


@describes(Kind.ENUM)
class _Enum(Descriptor):
    can_be_low_cardinality = False
    is_textual = is_escaped = is_countable = True
    parse_error = Code.UNKNOWN_ELEMENT_OF_ENUM

    def name(self, type_: DataType) -> str:
        members = ", ".join(f"{quote(name)} = {number}" for name, number in type_.members)
        return f"Enum{type_.bits}({members})"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.SIGNED, type_.bits)

    def default(self, type_: DataType) -> Value:
        return type_.members[0][1]

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return common_number(types)

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        by_number = (number for _, number in type_.members if str(number) == text)
        return dict(type_.members).get(text, next(by_number, None))

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        return next(name for name, number in type_.members if number == value)


def _read_enum(bits: int | None, text: TypeText) -> DataType:
    last = 0

    def member() -> tuple[str, int]:
        nonlocal last
        name = text.quoted()
        last = text.integer() if text.take("=") else last + 1
        return name, last

    members = sorted(text.arguments(member, range(1, 65_537)), key=lambda member: member[1])
    names, numbers = zip(*members, strict=True)
    if len(set(names)) < len(members) or len(set(numbers)) < len(members):
        raise Error(Code.BAD_ARGUMENTS, "The names and the values of an Enum must not repeat")
    needed = max(numbers[-1], ~numbers[0], 0).bit_length() + 1
    bits = bits or (8 if needed <= 8 else 16)
    if needed > bits:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"A value does not fit Enum{bits}")
    return DataType(Kind.ENUM, bits, members=tuple(members))


STRING = named(
    DataType(Kind.STRING),
    "TEXT, TINYTEXT, MEDIUMTEXT, LONGTEXT, BLOB, TINYBLOB, MEDIUMBLOB, LONGBLOB, CLOB, "
    "BYTEA, VARCHAR, VARCHAR2, NVARCHAR, VARBINARY, BINARY VARYING, BINARY LARGE OBJECT, "
    "CHAR, CHAR VARYING, CHAR LARGE OBJECT, NCHAR, NCHAR VARYING, NCHAR LARGE OBJECT, "
    "CHARACTER, CHARACTER VARYING, CHARACTER LARGE OBJECT, NATIONAL CHAR, NATIONAL CHAR VARYING, "
    "NATIONAL CHARACTER, NATIONAL CHARACTER VARYING, NATIONAL CHARACTER LARGE OBJECT",
)
UUID = named(DataType(Kind.UUID))
family("FixedString", lambda t: fixed_string(t.arguments(t.integer, range(1, 2))[0]), "BINARY")
family("Enum", partial(_read_enum, None), "ENUM")
family("Enum8", partial(_read_enum, 8))
family("Enum16", partial(_read_enum, 16))
