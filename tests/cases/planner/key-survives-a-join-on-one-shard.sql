-- A filter leaves one shard, a join there swaps its sides, and the next join still runs in place.
CREATE TABLE t0_local (k Int64, j Int32, n Nullable(Int32), s String, v Int32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t0 AS t0_local ENGINE = Distributed(test, default, t0_local, cityHash64(k));
INSERT INTO t0 VALUES (0, 2, NULL, 'a string of more than sixteen bytes', -1), (3, 1, -2, 'a', 16), (0, 1, NULL, 'b', 9), (1, 3, 0, 'b', 14), (0, 4, -1, '', 0), (0, 1, 0, 'a string of more than sixteen bytes', 15);
INSERT INTO t0 VALUES (0, 0, 2, '', 5), (3, 4, 2, '', 17), (5, 1, 2, 'a string of more than sixteen bytes', 23), (-2, 4, 0, 'ab', 2), (4, 0, NULL, 'a', 28), (-1, 1, NULL, 'a string of more than sixteen bytes', -2);
CREATE TABLE t1_local (k Int64, j Int32, n Nullable(Int32), s String, v Int32) ENGINE = MergeTree ORDER BY s;
CREATE TABLE t1 AS t1_local ENGINE = Distributed(test, default, t1_local, k);
INSERT INTO t1 VALUES (1, 2, -2, 'ab', 14), (3, 4, -1, 'b', 10), (3, 4, NULL, 'b', 4);
INSERT INTO t1 VALUES (5, -1, -2, 'a string of more than sixteen bytes', -2), (3, -2, -2, 'ab', 29), (-1, 4, NULL, 'ab', 15);
CREATE TABLE t2_local (k Int64, j Int32, n Nullable(Int32), s String, v Int32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t2 AS t2_local ENGINE = Distributed(test, default, t2_local, cityHash64(k));
INSERT INTO t2 VALUES (-1, -1, 2, 'a string of more than sixteen bytes', 10);
INSERT INTO t2 VALUES (0, 1, 1, 'a', 7), (2, 1, NULL, 'ab', 23), (4, 0, 3, 'a string of more than sixteen bytes', 20);
SET join_use_nulls = 1;
WITH c0 AS (SELECT * FROM (SELECT a0.k AS k, a0.k AS j, a0.k AS n, 1 AS v, a0.s AS s FROM t0 AS a0 WHERE a0.k IN (3, 4, 0)) AS sorted ORDER BY k, j, n, v, s LIMIT 3) SELECT a6.v AS k, a8.k AS j, a8.k AS n, toInt64(rank() OVER (PARTITION BY a6.j ORDER BY a8.k)) AS v, a8.s AS s FROM (SELECT a2.j AS k, a2.n AS j, a2.k AS n, ((a2.j) NOT IN (SELECT a4.k FROM t1 AS a3 INNER ANY JOIN t1 AS a4 ON a3.k = a4.k WHERE a4.k < a3.k)) AS v, a2.s AS s FROM c0 AS a2) AS a6 LEFT ANY JOIN t1 AS a7 ON a6.s = a7.s ASOF JOIN t2 AS a8 ON a6.k = a8.k AND a6.v < a8.v ORDER BY ALL;
