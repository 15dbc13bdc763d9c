-- A recursive CTE widens its types, is bounded, and runs only as far as it is read.
CREATE TABLE t_local (k UInt32, v UInt32, s String) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', v);
INSERT INTO t VALUES (1, 5, 'a'), (1, 7, 'b'), (2, 4, 'c'), (3, 1, 'd');
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n - 1 FROM r WHERE n > -1) SELECT n, toTypeName(n) FROM r;
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r) SELECT n FROM r LIMIT 3;
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT count() FROM r SETTINGS max_recursive_cte_evaluation_depth = 4;
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT count() FROM r SETTINGS max_recursive_cte_evaluation_depth = 3; -- { serverError TOO_DEEP_RECURSION }
WITH RECURSIVE r AS (SELECT 1 AS n UNION DISTINCT SELECT n FROM r) SELECT n FROM r; -- { serverError UNSUPPORTED_METHOD }
WITH RECURSIVE r AS (SELECT n FROM r) SELECT n FROM r; -- { serverError UNKNOWN_TABLE }
WITH RECURSIVE r AS (SELECT k, [k] AS path FROM t WHERE s = 'a' UNION ALL SELECT t.k, arrayPushBack(path, t.k) FROM t JOIN r ON t.k = r.k + 1) SELECT r.path, t.s FROM t JOIN r USING k ORDER BY 2;
WITH c AS MATERIALIZED (SELECT rand64() AS r) SELECT a.r = b.r FROM c AS a, c AS b SETTINGS enable_materialized_cte = 1;
WITH c AS (SELECT number FROM numbers(999) WHERE rand() % 2 = 0) SELECT count() FROM numbers(999) WHERE (number IN c) != (number + 0 IN c);
