-- The totals row passes through outer queries, windows and joins, and ends at a later GROUP BY.
CREATE TABLE t_local (k UInt32, v UInt32, s String) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', v);
INSERT INTO t VALUES (1, 5, 'a'), (1, 7, 'b'), (2, 4, 'c'), (3, 1, 'd');
CREATE VIEW sums AS SELECT k, sum(v) AS x FROM t GROUP BY k WITH TOTALS;
SELECT k + 1, x * 2 FROM (SELECT k, sum(v) AS x FROM t GROUP BY k WITH TOTALS) WHERE k > 1 ORDER BY k LIMIT 1;
SELECT k, x FROM (SELECT k, sum(v) AS x FROM t GROUP BY k WITH TOTALS) WHERE x > 1 ORDER BY k;
SELECT count() FROM sums;
SELECT * FROM t AS a JOIN (SELECT k, max(v) AS y FROM t GROUP BY k WITH TOTALS) AS b ON a.k = b.k ORDER BY s;
SELECT * FROM (SELECT k, sum(v) FROM t WHERE k = 1 GROUP BY k WITH TOTALS UNION ALL SELECT k, sum(v) FROM t WHERE k = 2 GROUP BY k) ORDER BY k;
SELECT k FROM t WHERE k IN (SELECT k FROM t WHERE k = 2 GROUP BY k WITH TOTALS);
SELECT k, arrayJoin([sum(v), 100]) FROM t WHERE k < 3 GROUP BY k WITH TOTALS ORDER BY 1, 2;
SELECT k, sum(v) FROM t GROUP BY k WITH TOTALS HAVING sum(v) > 1 ORDER BY k SETTINGS totals_mode = 'before_having';
SELECT k, count(), grouping(k) FROM t GROUP BY k WITH ROLLUP WITH TOTALS ORDER BY k;
