"""multipart/form-data, in which clients send external tables, and parameters too long for a URL."""

from __future__ import annotations

from collections.abc import Mapping
from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import collapse_rfc2231_value
from typing import BinaryIO

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.type_parser import parse_type
from shardjoin.server import limits
from shardjoin.server.backend import ExternalTable

MAX_FORM_FIELDS = 10_000
_MAX_HEAD_BYTES = 1 << 14  # of a part


def read_form(
    content_type: str, body: BinaryIO, url: Mapping[str, str]
) -> tuple[dict[str, str], list[ExternalTable]]:
    """The fields of the URL and the form, less those that describe its files; and the files."""
    fields, files, size = dict(url), {}, 0
    for head, data in _parts(content_type, body.read()):
        if (name := head.get_param("name", header="content-disposition")) is None:
            raise Error(Code.BAD_ARGUMENTS, "Each part of a form must be a field with a name")
        if head.get_filename() is not None:
            files[collapse_rfc2231_value(name)] = data
        elif (size := size + len(data)) > limits.MAX_TEXT_BYTES:
            message = f"A form's fields may have {limits.MAX_TEXT_BYTES} bytes"
            raise Error(Code.TOO_MANY_BYTES, message)
        else:
            fields[collapse_rfc2231_value(name)] = from_bytes(data)
    tables = [_table(name, data, fields) for name, data in files.items()]
    return fields, tables


def _parts(content_type: str, form: bytes) -> list[tuple[Message, bytes]]:
    """The email package's own parser goes line by line, which is too slow for a table."""
    outer = Message()
    outer["Content-Type"] = content_type
    mark = b"\r\n--" + to_bytes(outer.get_boundary() or "")
    _, *parts = (b"\r\n" + form).split(mark, MAX_FORM_FIELDS + 1)
    if len(parts) > MAX_FORM_FIELDS:
        raise Error(Code.BAD_ARGUMENTS, f"A form may have {MAX_FORM_FIELDS} fields")
    ends = [part.find(b"\r\n\r\n", 0, _MAX_HEAD_BYTES) for part in parts[:-1]]
    if not (outer.get_boundary() and parts and parts[-1].startswith(b"--")) or -1 in ends:
        raise Error(Code.BAD_ARGUMENTS, "The body is not the form that its Content-Type promises")
    parse = BytesHeaderParser().parsebytes
    return [(parse(p[:end].lstrip()), p[end + 4 :]) for p, end in zip(parts, ends, strict=False)]


def _table(name: str, data: bytes, fields: dict[str, str]) -> ExternalTable:
    structure, types = fields.pop(f"{name}_structure", ""), fields.pop(f"{name}_types", "")
    if not structure and not types:
        message = f"The external table {name} needs {name}_structure or {name}_types"
        raise Error(Code.BAD_ARGUMENTS, message)
    if not structure:
        elements = parse_type(f"Tuple({types})").elements
        structure = ", ".join(f"_{n} {type_}" for n, type_ in enumerate(elements, 1))
    return ExternalTable(name, structure, fields.pop(f"{name}_format", "TabSeparated"), data)
