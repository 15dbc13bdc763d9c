"""The other names of types, and the types of ClickHouse that cannot be stored here."""

NOT_STORED = [
    "AggregateFunction",
    "BFloat16",
    "Decimal256",
    "Dynamic",
    "Geometry",
    "IPv4",
    "IPv6",
    "Int128",
    "Int256",
    "JSON",
    "LineString",
    "Map",
    "MultiLineString",
    "MultiPoint",
    "MultiPolygon",
    "Nested",
    "Point",
    "Polygon",
    "QBit",
    "Ring",
    "SimpleAggregateFunction",
    "Time",
    "Time64",
    "UInt128",
    "UInt256",
    "Variant",
]
# The names that may be written in any case.
_SPELLINGS = {
    "Bool": "BOOL, BOOLEAN",
    "Int8": "TINYINT, TINYINT SIGNED, INT1, INT1 SIGNED, BYTE",
    "Int16": "SMALLINT, SMALLINT SIGNED",
    "Int32": "INT, INT SIGNED, INTEGER, INTEGER SIGNED, MEDIUMINT, MEDIUMINT SIGNED",
    "Int64": "BIGINT, BIGINT SIGNED, SIGNED",
    "UInt8": "TINYINT UNSIGNED, INT1 UNSIGNED",
    "UInt16": "SMALLINT UNSIGNED, YEAR",
    "UInt32": "INT UNSIGNED, INTEGER UNSIGNED, MEDIUMINT UNSIGNED",
    "UInt64": "BIGINT UNSIGNED, UNSIGNED, BIT, SET",
    "Float32": "FLOAT, REAL, SINGLE",
    "Float64": "DOUBLE, DOUBLE PRECISION",
    "Decimal": "DECIMAL, DEC, NUMERIC, FIXED",
    "String": "TEXT, TINYTEXT, MEDIUMTEXT, LONGTEXT, BLOB, TINYBLOB, MEDIUMBLOB, LONGBLOB, CLOB, "
    "BYTEA, VARCHAR, VARCHAR2, NVARCHAR, VARBINARY, BINARY VARYING, BINARY LARGE OBJECT, "
    "CHAR, CHAR VARYING, CHAR LARGE OBJECT, NCHAR, NCHAR VARYING, NCHAR LARGE OBJECT, "
    "CHARACTER, CHARACTER VARYING, CHARACTER LARGE OBJECT, NATIONAL CHAR, NATIONAL CHAR VARYING, "
    "NATIONAL CHARACTER, NATIONAL CHARACTER VARYING, NATIONAL CHARACTER LARGE OBJECT",
    "FixedString": "BINARY",
    "DateTime": "DATETIME, DATETIME32, TIMESTAMP",
    "IPv4": "INET4",
    "IPv6": "INET6",
    **{name: name.upper() for name in ("Date", "Date32", "DateTime64", "Enum", "JSON", "Time")},
    **{f"Decimal{bits}": f"DECIMAL{bits}" for bits in (32, 64, 128, 256)},
}
ALIASES = {alias: name for name, text in _SPELLINGS.items() for alias in text.split(", ")}
