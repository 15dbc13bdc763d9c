-- Moving a filter changes no answer, and makes no guarded expression fail.
CREATE TABLE a_local (k Int64, u UInt64, f Float64, d Date, s String, n Nullable(Int32)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE a AS a_local ENGINE = Distributed('test', 'default', 'a_local', k);
CREATE TABLE b_local (k Int32, u UInt64, f Float32, t DateTime, s FixedString(2), m Decimal(9, 2), e Enum8('x' = 1, 'y' = 2)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE b AS b_local ENGINE = Distributed('test', 'default', 'b_local', u);
INSERT INTO a VALUES (-1, 18446744073709551615, 0.5, '2024-01-01', 'x', NULL), (0, 0, nan, '2024-01-02', 'yy', 0), (1, 1, 1, '2024-01-03', '', 1), (2, 5, -0., '2024-01-02', 'y', 2), (3, 2, 2, '2024-01-05', 'x', NULL);
INSERT INTO b VALUES (-1, 18446744073709551615, 0.5, '2024-01-01 00:00:00', 'x', 1, 'x'), (1, 1, nan, '2024-01-02 00:00:01', 'yy', 2.5, 'y'), (2, 2, 0, '2024-01-02 00:00:00', 'zz', 2, 'y'), (2, 3, 2, '2024-01-05 00:00:00', '', -1, 'x');
SELECT k FROM (SELECT k FROM a WHERE k != 0) WHERE intDiv(2, k) = 1;
SELECT k FROM (SELECT k FROM a ORDER BY k LIMIT 2) WHERE k >= 0;
SELECT k FROM (SELECT k, row_number() OVER (ORDER BY k) AS place FROM a) WHERE k > 0 AND place = 3;
SELECT s, c FROM (SELECT s, count() AS c FROM a GROUP BY s WITH ROLLUP) WHERE s = '' ORDER BY c;
SELECT c FROM (SELECT count() AS c FROM a) WHERE 0;
SELECT s, k FROM (SELECT s, k FROM a ORDER BY k LIMIT 1 BY s) WHERE k > 0 ORDER BY k;
SELECT a.k, r.one FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) AS r ON a.k = r.k WHERE r.one = 0 ORDER BY a.k;
SELECT a.k, b.u FROM a FULL JOIN b ON a.k = b.k AND 0 ORDER BY ALL;
SELECT a.k, b.u FROM a LEFT JOIN b ON a.k = b.k AND b.u IN (SELECT u FROM a) AND a.k IN (SELECT 2) ORDER BY ALL;
SELECT a.k, b.u FROM a, b WHERE (a.k = b.k AND a.s = 'x') OR (a.k = b.k AND b.u = 3) ORDER BY ALL;
SELECT k IN (SELECT k FROM b) AS hit, count() FROM a WHERE hit OR k = 0 GROUP BY hit ORDER BY hit;
SELECT s FROM a GROUP BY s HAVING max(k) IN (SELECT k FROM b) ORDER BY s;
