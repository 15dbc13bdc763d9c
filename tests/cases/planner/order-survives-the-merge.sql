-- Rows that a subquery sorted reach the step above it in that order.
CREATE TABLE a_local (k Int64, u UInt64, f Float64, d Date, s String, n Nullable(Int32)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE a AS a_local ENGINE = Distributed('test', 'default', 'a_local', k);
CREATE TABLE b_local (k Int32, u UInt64, f Float32, t DateTime, s FixedString(2), m Decimal(9, 2), e Enum8('x' = 1, 'y' = 2)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE b AS b_local ENGINE = Distributed('test', 'default', 'b_local', u);
INSERT INTO a VALUES (-1, 18446744073709551615, 0.5, '2024-01-01', 'x', NULL), (0, 0, nan, '2024-01-02', 'yy', 0), (1, 1, 1, '2024-01-03', '', 1), (2, 5, -0., '2024-01-02', 'y', 2), (3, 2, 2, '2024-01-05', 'x', NULL);
INSERT INTO b VALUES (-1, 18446744073709551615, 0.5, '2024-01-01 00:00:00', 'x', 1, 'x'), (1, 1, nan, '2024-01-02 00:00:01', 'yy', 2.5, 'y'), (2, 2, 0, '2024-01-02 00:00:00', 'zz', 2, 'y'), (2, 3, 2, '2024-01-05 00:00:00', '', -1, 'x');
SELECT groupArray(k) FROM (SELECT k FROM a ORDER BY k DESC);
SELECT k FROM (SELECT k FROM a ORDER BY u DESC) WHERE k != 1;
SELECT a.k, r.u FROM a ANY LEFT JOIN (SELECT k, u FROM b ORDER BY u DESC) AS r ON a.k = r.k ORDER BY a.k SETTINGS query_plan_remove_redundant_sorting = 0;
SELECT DISTINCT s FROM (SELECT s FROM a ORDER BY k DESC) ORDER BY s;
SELECT d FROM a ORDER BY d LIMIT 2 WITH TIES;
SELECT k FROM a ORDER BY k LIMIT 0;
SELECT k FROM a ORDER BY k OFFSET 3;
SELECT * FROM (SELECT k FROM a ORDER BY k LIMIT 3) ORDER BY k DESC LIMIT 1, 1;
SELECT count() FROM (SELECT k FROM a LIMIT 3 OFFSET 1);
SELECT c FROM (SELECT count() AS c FROM a WHERE k = 1 UNION ALL SELECT toUInt64(k) FROM a WHERE k > 1 UNION ALL SELECT 9) ORDER BY c;
SELECT count() FROM (SELECT number FROM system.numbers LIMIT 5) AS r JOIN a ON a.u = r.number;
