"""The formats by name, and by a file's extension."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath

from shardjoin.semantics.errors import Code, Error, near, not_implemented

_BINARY = "application/octet-stream"
_TSV = "text/tab-separated-values; charset=UTF-8"
_JSON = "application/json; charset=UTF-8"


@dataclass(frozen=True)
class Format:
    name: str
    family: str  # those of one family have one reader and one writer
    content_type: str = "text/plain; charset=UTF-8"
    header_rows: int = 0  # 1: names; 2: names, then types

    @property
    def is_binary(self) -> bool:
        return self.content_type == _BINARY

    @property
    def is_written(self) -> bool:
        return not self.name.endswith("Defaults")


def _with_headers(name: str, content_type: str, family: str = "") -> list[Format]:
    suffixes = enumerate(("", "WithNames", "WithNamesAndTypes"))
    return [Format(name + suffix, family or name, content_type, n) for n, suffix in suffixes]


def _json(family: str, names: str, content_type: str = _JSON) -> list[Format]:
    return [Format(name, family, content_type) for name in names.split()]


_FORMATS = [
    *_with_headers("TabSeparated", _TSV),
    *_with_headers("TabSeparatedRaw", _TSV),
    *_with_headers("CSV", "text/csv; charset=UTF-8"),
    *_with_headers("JSONCompactEachRow", _JSON),
    *_with_headers("JSONCompactStringsEachRow", _JSON, "JSONCompactEachRow"),
    *_json("JSONEachRow", "JSONEachRow JSONStringsEachRow", "application/x-ndjson; charset=UTF-8"),
    *_json("JSONWithProgress", "JSONEachRowWithProgress JSONStringsEachRowWithProgress"),
    *_json("JSONWithProgress", "JSONCompactEachRowWithProgress"),
    *_json("JSONWithProgress", "JSONCompactStringsEachRowWithProgress"),
    *_json("JSON", "JSON JSONStrings JSONCompact JSONCompactStrings JSONColumnsWithMetadata"),
    *_json("JSONColumns", "JSONColumns JSONCompactColumns"),
    *_json("JSONObjectEachRow", "JSONObjectEachRow"),
    *(Format(name, name) for name in ("Values", "Vertical", "Markdown", "Null", "TSKV")),
    *(Format(name, name) for name in ("Pretty", "PrettyCompact")),
    *(Format(name, name, _BINARY) for name in ("Parquet", "Arrow", "ArrowStream", "Native")),
    *_with_headers("RowBinary", _BINARY),
    Format("RowBinaryWithDefaults", "RowBinary", _BINARY),
    Format("RowBinaryWithNamesAndTypesAndDefaults", "RowBinary", _BINARY, 2),
]
NAMED = {format.name: format for format in _FORMATS}
NAMED |= {name.replace("TabSeparated", "TSV"): format for name, format in NAMED.items()}
NAMED |= dict.fromkeys(("JSONLines", "JSONL", "NDJSON"), NAMED["JSONEachRow"])
NAMED |= {"Raw": NAMED["TSVRaw"], "MD": NAMED["Markdown"]}
NAMED |= {
    pretty + suffix: NAMED[pretty]
    for pretty in ("Pretty", "PrettyCompact")
    for suffix in ("NoEscapes", "MonoBlock", "NoEscapesMonoBlock")
}
_BY_LOWER = {name.lower(): format for name, format in NAMED.items()}

# How the names of ClickHouse's other formats start.
_OTHERS = (
    *("avro", "orc", "protobuf", "capnproto", "msgpack", "bson", "xml", "npy", "jsonas"),
    *("prettyspace", "prettyjson", "customseparated"),
    *("template", "regexp", "lineasstring", "rawblob", "sqlinsert", "mysql", "odbcdriver"),
)

_EXTENSIONS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".tab": "TSV",
    ".json": "JSON",
    ".jsonl": "JSONEachRow",
    ".ndjson": "JSONEachRow",
    ".parquet": "Parquet",
    ".arrow": "Arrow",
    ".feather": "Arrow",
    ".arrows": "ArrowStream",
    ".native": "Native",
    ".values": "Values",
    ".md": "Markdown",
}
_CODECS = {"gz": "gzip", "zst": "zstd", "lz4": "lz4", "bz2": "bz2", "br": "brotli"}


def find_format(name: str) -> Format:
    if name.lower() in _BY_LOWER:
        return _BY_LOWER[name.lower()]
    if name.lower().startswith(_OTHERS):
        raise not_implemented(f"Format {name}")
    raise Error(Code.UNKNOWN_FORMAT, f"Unknown format {name}{near(name, NAMED)}")


def format_of(path: str) -> Format | None:
    """The format that a file's name suggests, looking past `.gz` and the like."""
    name = PurePath(path.lower())
    extension = name.with_suffix("").suffix if codec_of(path) else name.suffix
    return NAMED[_EXTENSIONS[extension]] if extension in _EXTENSIONS else None


def input_format_of(path: str, remedy: str) -> Format:
    format = format_of(path)
    if format is None:
        raise Error(Code.BAD_ARGUMENTS, f"The name {path} does not tell its format. {remedy}")
    return NAMED["JSONEachRow"] if format.name == "JSON" else format


def codec_of(path: str, compression: str | None = None) -> str | None:
    """Arrow's name for a COMPRESSION clause's method, or else for the one a file's name shows."""
    method = (compression or "auto").lower()
    if method == "none":
        return None
    name = PurePath(path.lower()).suffix[1:] if method == "auto" else method
    codec = name if name in _CODECS.values() else _CODECS.get(name)
    if codec is None and (method != "auto" or name in ("xz", "zip", "7z")):
        raise not_implemented(f"Compression method {name}")
    return codec
