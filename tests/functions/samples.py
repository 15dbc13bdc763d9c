"""A table of awkward values, held both here and in ClickHouse.

Each column has a twin whose name ends in `_`, and the rows pair every value with every other.
"""

from functools import cache

from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.rewriter.sql.parsing import parse_expression
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions.text_values import parse_value
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import array_of
from shardjoin.shard.batch import Batch, layout, to_array
from shardjoin.shard.functions import evaluate
from shardjoin.shard.functions.text import to_quoted_text

SIDE = 12
ROWS = SIDE * SIDE
_LONG = ", ".join(
    f"'{('The quick brown fox, ' * 20)[:size]}'"
    for size in (3, 4, 8, 9, 16, 17, 32, 33, 64, 65, 128, 200)
)
_TIMES = "'2021-03-14 01:59:59', '2021-03-14 03:00:00', '2021-11-07 01:30:00', '2020-02-29 23:59:59', '2021-01-03 12:00:00', '2019-12-30 00:00:00', '2000-01-31 04:05:06', '2024-12-31 18:45:01', '2045-07-04 02:30:00'"
_DAYS = "'2020-02-29', '2021-01-01', '2021-01-03', '2019-12-30', '2000-01-31', '2024-12-31', '2023-01-01', '2021-03-14', '2016-01-04'"
_DOCUMENTS = [
    ' { "a" : 1.50 , "b" : [ 1e2 , -0.0 , { "c" : "x y" } , [ ] ] , "t" : "2020-01-02" } ',
    r'{"\u0061":"\u00e9\/\u0001\ud83d\ude00 \"q\\","é":0.0010,"t":1600000000}',
    '{"a":300,"a":2,"b":[{"c":1},{"d":2},{"c":"3"}]}', '{"a":18446744073709551615,"b":{"a":"]}"}}',
    '{"a":[1,"2",null,1.5,true,"x"],"b":["x"]}', '{"a":"-4.5e1x","b":false}', '{"a":"+7","b":[null]}',
    '{"ab":1,"":2,"a":"a string of more than eight bytes"}', '[[1,2],{"a":1},"x"]', '"a"', "-12.5", "{}",
]  # fmt: skip
_NOT_JSON = [
    '{"a":1,}', '{"a":"x', "[1 2]", "01", "[1.]", '[1}', r'{"a":"\q"}', r'["\ud800"]', "tru",
    '{"a" 1}', '{"a":1}x', '{"b":.5,"c":"\t"}',
]  # fmt: skip


def _quoted(texts):
    return ", ".join(map(quote, texts))


COLUMNS = {
    "b": ("Bool", "true, false"),
    "u8": ("UInt8", "0, 1, 2, 7, 25, 128, 255"),
    "u16": ("UInt16", "0, 1, 300, 32768, 65535"),
    "u32": ("UInt32", "0, 1, 70000, 1600000000, 4294967295"),
    "u64": ("UInt64", "0, 1, 15, 9007199254740993, 9223372036854775808, 18446744073709551615"),
    "i8": ("Int8", "0, 1, -1, -7, 25, 127, -128"),
    "i16": ("Int16", "0, -1, 250, -350, 32767, -32768"),
    "i32": ("Int32", "0, 3, -1, 1600000000, 2147483647, -2147483648"),
    "i64": ("Int64", "0, 1, -1, -25, 9007199254740993, 9223372036854775807, -9223372036854775808"),
    "f32": ("Float32", "0, 0.1, -1.5, 2.5, 16777216, 3e38, inf, nan"),
    "f64": ("Float64", "0, -0.0, 0.07, -1.5, 2.5, 1e-7, 123456789012.5, 9007199254740992, 1e21, -inf, nan, 1"),
    "real": ("Float64", "0, 0.29, -1.5, 2.5, 1.005, -99.99, 1, 100"),
    "d32": ("Decimal(7, 2)", "0, 0.07, -1.5, 2.5, 1.05, -99.99, 100"),
    "d64": ("Decimal(15, 2)", "0, 0.07, -1.5, 2.5, 35, -12345.65, 9999999.99"),
    "d128": ("Decimal(38, 4)", "0, 0.0001, -1.5, 2.5, 123456789012345678901.2345, -98765432109876543210.5"),
    "huge": ("Decimal(18, 2)", "1, 9999999999999999.99, -9999999999999999.99"),
    "small": ("Int8", "0, 1, 2, 3, -1, -2, 5, -5, 20, -20"),
    "nat": ("UInt8", "0, 1, 2, 3, 7"),
    "nz": ("Int32", "1, 2, 3, -3, 7, 1000, -2147483647"),
    "unz": ("UInt16", "1, 2, 3, 10, 65535"),
    "dnz": ("Decimal(9, 2)", "0.03, -1.5, 3, 700"),
    "n": ("Nullable(Int32)", "NULL, 0, 1, -7, 2147483647"),
    "nf": ("Nullable(Float64)", "NULL, 0, 1.5, -7"),
    "nd": ("Nullable(Decimal(15, 2))", "NULL, 0, 1.5, -7"),
    "s": ("String", r"'', 'a', 'abc', 'Hello, World', '  a b  ', 'aXbXc', 'é€😀z', 'a\nb\t\'\\', '%_', 'abcabc', 'ÄÖß', 'b'"),
    "raw": ("String", r"'', '\0', 'a\0b', '\xff\xfeabc', 'ab\xc3'"),
    "long": ("String", _LONG),
    "ns": ("Nullable(String)", "NULL, '', 'a', 'a,b', '12'"),
    "lc": ("LowCardinality(String)", "'', 'a', 'abc'"),
    "lcn": ("LowCardinality(Nullable(String))", "NULL, '', 'a', 'abc'"),
    "fs": ("FixedString(3)", "'', 'a', 'abc', 'B'"),
    "digits": ("String", "'0', '1', '+7', '007', '127', '300', '99999999999999999999'"),
    "numeral": ("String", "'', '1', '-1', '300', '1.5', '-0.259', '1e2', 'x', ' 1', '18446744073709551615', 'inf', '.5'"),
    "day_text": ("String", "'2020-02-29', '2020-1-2', '20200102', '2020/01/02', '2020-01-02 10:11:12', '1970-01-01'"),
    "time_text": ("String", "'2020-02-29 10:11:12', '2020-01-02', '2020-01-02T10:11:12Z', '2020-01-02 10:11:12.3456', '2020-01-02 10:11:12+02:00', '1600000000', '03/04/2020 1:02 PM', 'Sat, 18 Aug 2018 07:22:16 GMT', 'Jan 5 2020', '20200102101112', '2021-03-14 02:30:00', '2020-01-02 10:11'"),
    "junk": ("String", "'', 'x', '2020-02-29', '2020-02-29 10:11:12', 'soon'"),
    "url": ("String", "'', 'https://www.example.com/a/b.html?x=1&yy=2&y=3#top', 'http://user@sub.example.org:8080', 'example.com/path', '/just/path?y=', 'ftp://example.net/', 'nonsense', '//example.com/a%20b'"),
    "json": ("String", """'', '{', '1', '{"a":1}', '{"a":"é\\\\n","b":[1,-2.5,{"c":true}]}', '[1,"2",null]', '{"a":-1.5}', '{"a":"12"}', '{"a":null}', '{"a":true}', '{"a":{"c":[]}}'"""),
    "doc": ("String", _quoted(_DOCUMENTS)),
    "broken": ("String", _quoted(_NOT_JSON)),
    "e": ("Enum8('b' = -1, 'a' = 1, 'it\\'s' = 5)", r"'a', 'b', 'it\'s'"),
    "id": ("UUID", "'00000000-0000-0000-0000-000000000000', '61f0c404-5cb3-11e7-907b-a6006ad3dba0', '71f0c404-5cb3-11e7-807b-a6006ad3dba0'"),
    "d": ("Date", f"{_DAYS}, '1970-01-01', '2149-06-06'"),
    "day": ("Date", _DAYS),
    "wide_day": ("Date32", f"{_DAYS}, '1900-01-01', '1969-12-31', '2299-06-30'"),
    "n_day": ("Nullable(Date)", "NULL, '2020-02-29', '1999-12-31'"),
    "t": ("DateTime", f"{_TIMES}, '1970-01-01 00:00:00', '2106-02-07 06:28:15'"),
    "t_ny": ("DateTime('America/New_York')", _TIMES),
    "t64": ("DateTime64(3, 'Asia/Kolkata')", f"{_TIMES}, '2020-02-29 23:59:59.999', '1999-01-01 00:00:00.05'"),
    "old": ("DateTime64(6)", "'1969-12-31 23:59:59.5', '1925-06-15 12:00:00.000001', '2250-01-01 00:00:00'"),
    "a": ("Array(Int32)", "[], [1], [1,2,3], [3,1,1,-7,3], [0,0], [2147483647,2147483647]"),
    "af": ("Array(Float64)", "[], [0.1,0.2,0.3], [1e20,1,-1.5], [2]"),
    "ad": ("Array(Decimal(9, 2))", "[], [1.5,-0.25], [3]"),
    "an": ("Array(Nullable(Int32))", "[], [NULL], [1,NULL,1,NULL,NULL], [3,1]"),
    "words": ("Array(String)", r"[], [''], ['b','a','b'], ['it\'s','abc']"),
    "aa": ("Array(Array(UInt8))", "[], [[]], [[1,2],[],[1]], [[1],[1]]"),
    "i128": ("Int128", "0, 1, -1, -25, 9007199254740993, 18446744073709551616, 170141183460469231731687303715884105727, -170141183460469231731687303715884105727"),
    "u128": ("UInt128", "0, 1, 255, 18446744073709551616, 340282366920938463463374607431768211455"),
    "i256": ("Nullable(Int256)", f"NULL, 0, -7, 300, {2**255 - 1}, {1 - 2**255}"),
    "u256": ("UInt256", f"0, 1, 15, {10**18}, {2**200 + 12345}, {2**256 - 1}"),
    "d256": ("Decimal(76, 4)", f"0, 0.0001, -1.5, 2.5, {10**50 + 1}.2345, -{10**45}.5"),
    "ip4": ("IPv4", "'0.0.0.0', '1.2.3.4', '10.0.0.200', '192.168.5.2', '255.255.255.255'"),
    "ip6": ("IPv6", "'::', '::1', '::ffff:1.2.3.4', '::1.2.3.4', '2001:db8::8a2e:370:7334', '1:0:0:2::3', 'ffff::'"),
    "ip_text": ("String", "'', '1.2.3.4', '01.2.3.4', '1.2.3', '256.1.1.1', '::1', '::FFFF:10.0.0.1', '1:2:3:4:5:6:7:8', '1::2::3', 'fe80::1%eth0'"),
    "m": ("Map(String, Int32)", "{}, {'a':1}, {'b':2,'a':-1,'abc':7}, {'a':1,'a':2}, {'':0}"),
    "ml": ("Map(LowCardinality(String), Nullable(String))", r"{}, {'a':NULL}, {'b':'it\'s','a':'abc'}"),
    "mi": ("Map(UInt8, UInt8)", "{}, {1:10}, {7:200,2:100}, {2:3,0:1}"),
    "j": ("JSON(t UInt8, at.day Date)", r"""'{}', '{"a":{"b":1,"c":"x/y"},"s":"it\'s","t":3}', '{"a":{"b":2.5},"r":["a","b"],"o":[{"x":1},{"y":null}]}', '{"a":5,"d":"2020-01-02T10:00:00Z","at":{"day":"2020-01-02"},"r":[1,null]}'"""),
    "pair": ("Tuple(x Int32, y String)", "(0,''), (1,'a'), (1,'b'), (-1,'b')"),
}  # fmt: skip

# In a row of the table, {int} stands for each of these columns in turn.
GROUPS = {
    "int": "b u8 u16 u32 u64 i8 i16 i32 i64 n",
    "few": "u8 u64 i8 i64",
    "decimal": "d32 d64 d128 nd",
    "number": "u8 u32 u64 i8 i64 f32 f64 d32 d128 n",
    "text": "s ns lc lcn fs",
    "date": "d wide_day n_day",
    "clock": "t t_ny t64 old",
    "moment": "d wide_day n_day t t_ny t64 old",
    "recent": "day t_ny t64",
    "wide": "i128 u128 i256 u256",
    "map": "m ml mi",
    "array": "a an words aa",
    "any": "b u8 i16 i64 f32 f64 d32 d64 d128 n s ns lc lcn fs e id d wide_day t t64 a words aa pair i128 ip4 ip6 m",
}


@cache
def sample_columns():
    names = ((name + twin, type_) for name, (type_, _) in COLUMNS.items() for twin in ("", "_"))
    return {name: Column(name, parse_type(type_)) for name, type_ in names}


@cache
def sample_batch():
    """Its arrays are slices, as those of stored parts are."""
    arrays = {}
    for name, (_, text) in COLUMNS.items():
        type_ = sample_columns()[name].type
        values = parse_value(f"[{text}]".encode(), array_of(type_), "UTC")
        for twin, step in (("", 1), ("_", SIDE)):
            picked = [values[row // step % SIDE % len(values)] for row in range(-3, ROWS)]
            arrays[name + twin] = to_array(picked, type_).slice(3)
    return Batch(arrays, ROWS)


def resolved(sql):
    scope = Scope(Catalog(), None, "default", Settings())
    return resolve_expression(parse_expression(sql), sample_columns(), scope)


def written(expr, batch):
    array = evaluate(expr, batch)
    assert (array.type, len(array)) == (layout(expr.type), batch.rows)
    assert expr.type.nullable or not array.null_count
    return to_quoted_text(array, expr.type, "UTC").to_pylist()


def create_samples(clickhouse):
    items = ", ".join(
        f"CAST({quote(f'[{text}]')} AS Array({type_}))"
        f"[intDiv(number, {step}) % {SIDE} % length(CAST({quote(f'[{text}]')} AS Array({type_}))) + 1] AS {name}{twin}"
        for name, (type_, text) in COLUMNS.items()
        for twin, step in (("", 1), ("_", SIDE))
    )
    columns = ", ".join(f"{name} {column.type}" for name, column in sample_columns().items())
    clickhouse.tsv("SET session_timezone = 'UTC', max_threads = 1, compile_expressions = 0")
    clickhouse.tsv(f"CREATE TABLE samples ({columns}) ENGINE = Memory")
    clickhouse.tsv(f"INSERT INTO samples SELECT {items} FROM numbers({ROWS})")
