-- An outer join's matched and unmatched batches can be spilled to one file and read back.
CREATE TABLE a_local (k Int64, u UInt64, f Float64, d Date, s String, n Nullable(Int32)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE a AS a_local ENGINE = Distributed('test', 'default', 'a_local', k);
CREATE TABLE b_local (k Int32, u UInt64, f Float32, t DateTime, s FixedString(2), m Decimal(9, 2), e Enum8('x' = 1, 'y' = 2)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE b AS b_local ENGINE = Distributed('test', 'default', 'b_local', u);
INSERT INTO a VALUES (-1, 18446744073709551615, 0.5, '2024-01-01', 'x', NULL), (0, 0, nan, '2024-01-02', 'yy', 0), (1, 1, 1, '2024-01-03', '', 1), (2, 5, -0., '2024-01-02', 'y', 2), (3, 2, 2, '2024-01-05', 'x', NULL);
INSERT INTO b VALUES (-1, 18446744073709551615, 0.5, '2024-01-01 00:00:00', 'x', 1, 'x'), (1, 1, nan, '2024-01-02 00:00:01', 'yy', 2.5, 'y'), (2, 2, 0, '2024-01-02 00:00:00', 'zz', 2, 'y'), (2, 3, 2, '2024-01-05 00:00:00', '', -1, 'x');
SELECT b.k, a.s, rank() OVER (PARTITION BY b.u ORDER BY b.k) FROM a FULL JOIN b ON a.k + 1 = b.k ORDER BY ALL;
