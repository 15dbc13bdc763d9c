-- Floats match by their bits, and a NULL inside a tuple or an array is a value like any other.
CREATE TABLE t_local (id Int32, f Float64, s Nullable(String), d Decimal(38, 2), a Array(Nullable(Int8)), p Tuple(String, Nullable(Int64)), u UUID) ENGINE = MergeTree ORDER BY id;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', id);
INSERT INTO t VALUES (1, nan, 'a', 184467440737095516.16, [1, NULL], ('x', NULL), '00000000-0000-0001-0000-000000000000'), (2, nan, NULL, 0, [1], ('x', 0), '00000000-0000-0000-0000-000000000001'), (3, 0., '', 184467440737095516.16, [1, NULL], ('x', NULL), '00000000-0000-0000-0000-000000000001'), (4, -0., NULL, -1, [], ('', 0), '00000000-0000-0001-0000-000000000000');
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.f = r.f ORDER BY ALL;
SELECT l.id, r.id FROM t AS l FULL JOIN t AS r ON l.s = r.s ORDER BY ALL;
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.s IS NOT DISTINCT FROM r.s ORDER BY ALL;
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.d = r.d ORDER BY ALL;
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.a = r.a ORDER BY ALL;
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.p = r.p ORDER BY ALL;
SELECT l.id, r.id FROM t AS l JOIN t AS r ON l.u = r.u AND l.f = r.f ORDER BY ALL;
SELECT l.id, r.* FROM t AS l LEFT JOIN t AS r ON l.id = r.id + 3 ORDER BY l.id;
SELECT u, a FROM t ORDER BY u, a DESC;
