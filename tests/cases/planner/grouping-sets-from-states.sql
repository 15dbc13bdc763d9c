-- Every kind of state can be merged into each grouping set.
CREATE TABLE t_local (k Int64, g Int8, s Nullable(String), m Decimal(9, 2)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', k);
INSERT INTO t SELECT number, number % 3, if(number % 5 = 0, NULL, toString(number % 2)), number / 4 FROM numbers(40);
SELECT g, s, grouping(g, s), count(), sum(g), avg(m), uniqExact(k % 7), argMin(s, k), arraySort(groupArray(k))[-1], quantileExact(k), round(varPop(k), 6), sumIf(m, k > 30), count(DISTINCT s) FROM t GROUP BY CUBE (g, s) ORDER BY 3, 1, 2;
SELECT g, s, max(k) FROM t GROUP BY ROLLUP (g, s) ORDER BY ALL SETTINGS group_by_use_nulls = 1;
SELECT g, s FROM t GROUP BY GROUPING SETS ((g), (s), (g), ()) ORDER BY ALL;
SELECT g, count() FROM t WHERE k < 0 GROUP BY ROLLUP (g);
SELECT g, count() FROM t WHERE k < 0 GROUP BY GROUPING SETS ((g), ());
SELECT g, s, count() FROM t GROUP BY ROLLUP (g, s) HAVING g = 0 ORDER BY ALL;
SELECT k, count() FROM t WHERE k < 3 GROUP BY ROLLUP (k) ORDER BY ALL;
