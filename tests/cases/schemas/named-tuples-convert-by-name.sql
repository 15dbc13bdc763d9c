-- Tuples that share a name are converted by name, and others by position.
CREATE TABLE t_local (k UInt8, t Tuple(b UInt8, a String)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', k);
INSERT INTO t SELECT number, CAST((toString(number), 7), 'Tuple(a String, b UInt8)') FROM numbers(2);
SELECT t, CAST(t, 'Tuple(x String, y UInt8)'), CAST(t, 'Tuple(a UInt8)'), CAST([t], 'Array(Tuple(c Date, a String, b String))') FROM t ORDER BY k;
SELECT CAST(CAST((1, 2), 'Tuple(a UInt8, b UInt8)'), 'Tuple(b UInt8, y UInt8)');
CREATE TABLE u (t Tuple(b UInt8, a String)) ENGINE = MergeTree ORDER BY tuple();
INSERT INTO u VALUES ((1, 'x'));
ALTER TABLE u MODIFY COLUMN t Tuple(a String, c Nullable(UInt8), b UInt16);
SELECT t, t.b FROM u;
SELECT CAST((1, 2), 'Tuple(a UInt8, b UInt8)') AS p, p IN (SELECT CAST((2, 1), 'Tuple(b UInt8, a UInt8)')), p IN (SELECT CAST((2, 0), 'Tuple(b UInt8, c UInt8)')), p IN (CAST((2, 1), 'Tuple(b UInt8, a UInt8)')), p IN (SELECT 2 AS b, 1 AS a);
SELECT t, t IN (SELECT CAST(('1', 7), 'Tuple(a String, b UInt8)')), [t] IN (SELECT [CAST(('1', 7), 'Tuple(a String, b UInt8)')]), (t, k) IN (SELECT CAST(('0', 7), 'Tuple(a String, b UInt8)'), 0) FROM t ORDER BY k;
