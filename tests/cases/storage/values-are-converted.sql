-- Each kind of literal and expression in VALUES reaches each kind of column.
CREATE TABLE t_local (k UInt8, i Int32, u UInt64, f Float32, s String, d Date, m Decimal(38, 10), ms DateTime64(3, 'UTC'), b Bool, e Enum8('a' = 1, 'b' = 2), x FixedString(3), id UUID) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', k);
INSERT INTO t VALUES (1, -2147483648, 18446744073709551615, 0.1, 'it''s', '2020-02-29', 1234567890123456789012345678.0123456789, '2020-01-01 00:00:00.123', true, 'b', 'ab', '61f0c404-5cb3-11e7-907b-a6006ad3dba0'), (2, '12', 1e3, 16777217, 5, 19000, -1, 1600000000.5, 0, 1, '', DEFAULT), (3, 1 + 2, 0x10, -inf, concat('a', 'b'), toDate('2021-01-01') + 1, '1.5', 1600000000, 'false', 'a', 'abc', NULL), (4, NULL, (SELECT 7), -0., 1.50, NULL, 1e-3, toDateTime('2020-01-01 00:00:01', 'UTC'), NULL, NULL, NULL, NULL);
SELECT * FROM t ORDER BY k;
CREATE TABLE n (k UInt8, a Array(Nullable(Int8)), aa Array(Array(String)), m Array(Decimal(38, 2)), p Tuple(Date, Array(Float64)), z Nullable(String)) ENGINE = MergeTree ORDER BY k;
INSERT INTO n VALUES (1, [1, -128, NULL], [['a'], [], ['b', 'c']], [12345678901234567890.12, -1], ('2020-01-01', [0.5, -1, nan]), NULL), (2, [], [], [], (1, []), ''), (3, range(3), [splitByChar(',', 'x,y')], DEFAULT, tuple(toDate(2), [1 + 1]), 'NULL');
SELECT * FROM n ORDER BY k;
INSERT INTO n VALUES (1, []); -- { serverError SYNTAX_ERROR }
INSERT INTO n (k, k) VALUES (1, 2); -- { serverError DUPLICATE_COLUMN }
INSERT INTO n (q) VALUES (1); -- { serverError NO_SUCH_COLUMN_IN_TABLE }
INSERT INTO n (k, z) SELECT 1; -- { serverError NUMBER_OF_COLUMNS_DOESNT_MATCH }
INSERT INTO missing VALUES (1); -- { serverError UNKNOWN_TABLE }
SELECT count() FROM n;
