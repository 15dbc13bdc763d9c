-- A correlated subquery sees the matching rows of every shard.
CREATE TABLE a_local (k Int64, u UInt64, f Float64, d Date, s String, n Nullable(Int32)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE a AS a_local ENGINE = Distributed('test', 'default', 'a_local', k);
CREATE TABLE b_local (k Int32, u UInt64, f Float32, t DateTime, s FixedString(2), m Decimal(9, 2), e Enum8('x' = 1, 'y' = 2)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE b AS b_local ENGINE = Distributed('test', 'default', 'b_local', u);
INSERT INTO a VALUES (-1, 18446744073709551615, 0.5, '2024-01-01', 'x', NULL), (0, 0, nan, '2024-01-02', 'yy', 0), (1, 1, 1, '2024-01-03', '', 1), (2, 5, -0., '2024-01-02', 'y', 2), (3, 2, 2, '2024-01-05', 'x', NULL);
INSERT INTO b VALUES (-1, 18446744073709551615, 0.5, '2024-01-01 00:00:00', 'x', 1, 'x'), (1, 1, nan, '2024-01-02 00:00:01', 'yy', 2.5, 'y'), (2, 2, 0, '2024-01-02 00:00:00', 'zz', 2, 'y'), (2, 3, 2, '2024-01-05 00:00:00', '', -1, 'x');
SELECT k, (SELECT count() FROM b WHERE b.k = a.k), (SELECT max(u) + 1 FROM b WHERE b.k = a.k AND b.u < 3) FROM a ORDER BY k;
SELECT k, (SELECT u FROM b WHERE b.k = a.k ORDER BY u DESC LIMIT 1) FROM a ORDER BY k;
SELECT k FROM a WHERE u >= (SELECT min(u) FROM b WHERE b.k = a.n) ORDER BY k;
SELECT k, EXISTS (SELECT 1 FROM b WHERE b.k = a.n), EXISTS (SELECT * FROM b WHERE b.k > a.k LIMIT 1) FROM a ORDER BY k;
SELECT k FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.u != a.u) ORDER BY k;
SELECT k FROM a WHERE EXISTS (SELECT k FROM b WHERE b.k = a.k GROUP BY k HAVING count() > 1);
SELECT k FROM a WHERE EXISTS (SELECT 1 FROM b JOIN a AS c ON c.u = b.u WHERE b.k = a.k) ORDER BY k;
SELECT k FROM a WHERE k = 0 OR EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.k IN (SELECT n FROM a AS c)) ORDER BY k;
SELECT count() FROM a WHERE EXISTS (SELECT 1 FROM b WHERE u = 77);
SELECT (SELECT k FROM a); -- { serverError INCORRECT_RESULT_OF_SCALAR_SUBQUERY }
SELECT (SELECT min(k), max(s) FROM a) AS pair, pair.1;
SELECT k FROM a WHERE (SELECT count() FROM b WHERE (b.k = a.k AND b.u = 1) OR (b.k = a.k AND b.m < 0)) > 0 ORDER BY k;
