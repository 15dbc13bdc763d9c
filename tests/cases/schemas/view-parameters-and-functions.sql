-- A view takes parameters at each use, and a definition keeps a function that is later dropped.
CREATE TABLE t_local (k UInt32, v UInt32, s String) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', v);
INSERT INTO t VALUES (1, 5, 'a'), (1, 7, 'b'), (2, 4, 'c'), (3, 1, 'd');
CREATE VIEW of_key AS SELECT v FROM t WHERE k = {k:UInt32} AND s IN {names:Array(String)};
SELECT a.v, b.v FROM of_key(k = (SELECT max(k) FROM t), names = ['d']) AS a, default.of_key(k = '2', names = ['c']) AS b;
SELECT * FROM of_key(k = 1); -- { serverError UNKNOWN_QUERY_PARAMETER }
CREATE FUNCTION scaled AS (xs, factor) -> arrayMap(x -> x * factor, xs);
SELECT scaled(arraySort(groupArray(v)), 2) FROM t;
SELECT scaled([1]); -- { serverError BAD_ARGUMENTS }
CREATE TABLE made (y UInt8, ys Array(UInt16) DEFAULT scaled([1, 2], y)) ENGINE = Memory;
DROP FUNCTION scaled;
INSERT INTO made (y) VALUES (3);
SELECT * FROM made;
SELECT mapFilter(x -> x.2 > 1, map('a', 1, 'b', 2)), arrayMap((a, b) -> a + b, [(1, 2)]);
