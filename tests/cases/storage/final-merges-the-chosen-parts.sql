-- A filter on a part's virtual columns runs before FINAL, and one on the partition key after it.
CREATE TABLE r_local (k UInt8, p UInt8, v UInt8) ENGINE = ReplacingMergeTree(v) PARTITION BY p ORDER BY k;
CREATE TABLE r AS r_local ENGINE = Distributed('test', 'default', 'r_local', k);
INSERT INTO r VALUES (1, 1, 1), (2, 1, 5), (3, 1, 1);
INSERT INTO r VALUES (1, 2, 2), (2, 2, 2);
SELECT 'id', * FROM r FINAL WHERE _partition_id = '1' ORDER BY k;
SELECT 'value', * FROM r FINAL WHERE _partition_value.1 = 2 ORDER BY k;
SELECT 'key', * FROM r FINAL WHERE p = 1 ORDER BY k;
SELECT 'cast', * FROM r FINAL WHERE v > 0 AND toUInt32(_partition_id) = 2 ORDER BY k;
SELECT 'or', * FROM r FINAL WHERE _partition_id = '1' OR v = 77 ORDER BY k;
SELECT 'implied', * FROM r FINAL WHERE (_partition_id = '1' AND k > 0) OR (_partition_id = '7' AND v = 77) ORDER BY k;
SELECT 'outer', * FROM (SELECT *, _partition_id AS id FROM r FINAL) WHERE id = '2' ORDER BY k;
SELECT 'prewhere', * FROM r FINAL PREWHERE _partition_id IN (SELECT '2') ORDER BY k;
