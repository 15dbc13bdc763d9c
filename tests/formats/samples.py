"""A table with every type, and values that need escaping."""

COLUMNS = {
    "id": ("UInt8", "1", "2", "3"),
    "i": ("Int64", "-9223372036854775808", "0", "12345678"),
    "u": ("Nullable(UInt64)", "18446744073709551615", "NULL", "0"),
    "f": ("Float64", "1e21", "nan", "-0.000001"),
    "g": ("Nullable(Float32)", "0.1", "-inf", "NULL"),
    "b": ("Bool", "true", "false", "true"),
    "d": ("Decimal(9, 2)", "1.50", "-0.05", "0"),
    "wide": ("Decimal(38, 10)", "'1234567890123456789012345678.0123456789'", "-1", "0"),
    "s": ("String", r"""'a\t"b\'/\\é\n|,<x>\0\r\x01\xe2\x80\xa8'""", "''", r"'\\N'"),
    "ns": ("Nullable(String)", "NULL", "''", "' 中文 '"),
    "fs": ("FixedString(3)", "'a'", "'abc'", "''"),
    "lc": ("LowCardinality(String)", "'x'", "''", "'x'"),
    "lcn": ("LowCardinality(Nullable(String))", "NULL", "'y'", "''"),
    "e": ("Enum8('no' = -1, 'it\\'s' = 5)", "'no'", r"'it\'s'", "'no'"),
    "uuid": ("UUID", *(f"'{n}0010203-0405-0607-0809-0a0b0c0d0e0f'" for n in "0af")),
    "day": ("Date", "'2020-02-29'", "'1970-01-01'", "'2149-06-06'"),
    "day32": ("Nullable(Date32)", "'1900-01-01'", "NULL", "'2299-12-31'"),
    "at": ("DateTime", "'2020-01-02 03:04:05'", "0", "'2106-02-07 06:28:15'"),
    "tokyo": ("DateTime('Asia/Tokyo')", "'2020-01-02 03:04:05'", "0", "1"),
    "fine": ("DateTime64(2)", "'1969-12-31 23:59:59.25'", "'2020-01-02 03:04:05'", "0"),
    "a": ("Array(Nullable(String))", r"""['a\'"', NULL]""", "[]", "['\\t']"),
    "aa": ("Array(Array(Float64))", "[[1, nan], []]", "[]", "[[]]"),
    "alc": ("Array(LowCardinality(String))", "['p', 'q', 'p']", "[]", "['']"),
    "t": (
        "Tuple(Int8, String, Tuple(Date, Array(UInt8)))",
        *(f"({n}, 'x\"', ('2020-01-0{n}', [{n}]))" for n in (1, 2, 3)),
    ),
    "nt": ("Tuple(p Int8, q String)", "(1, 'x')", "(2, '')", "(3, 'z')"),
    "ant": ("Array(Tuple(k Int8, v String))", "[(1, 'x'), (2, 'y')]", "[]", "[(3, '')]"),
    "m": ("Map(LowCardinality(String), Nullable(String))", r"""{'k"': 'v\'', 'n': NULL}""", "{}", "map('', '')"),
    "ma": ("Map(Int8, Array(Date))", "{-1: ['2020-01-02'], 2: []}", "{}", "{0: []}"),
    "ip4": ("IPv4", "'1.2.3.4'", "'0.0.0.0'", "'255.255.255.255'"),
    "ip6": ("Nullable(IPv6)", "'2001:db8::1'", "NULL", "'::ffff:1.2.3.4'"),
    "i128": ("Int128", str(-(2**127)), "0", "5"),
    "u256": ("Nullable(UInt256)", str(2**256 - 1), "NULL", "1"),
    "d256": ("Decimal(76, 3)", f"-{123 * 10**58 + 1}.125", "0", "1.5"),
}  # fmt: skip
STRUCTURE = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS.items())
CREATE = f"CREATE TABLE every ({STRUCTURE}) ENGINE = Memory"
ROWS = [", ".join(column[row] for column in COLUMNS.values()) for row in (1, 2, 3)]
INSERT = f"INSERT INTO every VALUES ({'), ('.join(ROWS)})"
SELECT = "SELECT * FROM every ORDER BY id"
