-- A TTL past the end of DateTime keeps its rows, and an UPDATE stores no column that it need not.
CREATE TABLE t_local (k UInt8, at DateTime('Asia/Tokyo'), days UInt32, s String TTL at + INTERVAL 100 YEAR) ENGINE = MergeTree ORDER BY k TTL at + INTERVAL 90 YEAR DELETE WHERE k = 1, at + days * 86400;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', k);
INSERT INTO t VALUES (1, '2024-01-01 00:00:00', 36500, 'a'), (2, '2024-01-01 00:00:00', 36500, 'b'), (3, '2024-01-01 00:00:00', 1, 'c');
OPTIMIZE TABLE t_local FINAL;
SELECT * FROM t ORDER BY k;
CREATE TABLE u_local (k UInt8, a UInt32) ENGINE = MergeTree ORDER BY k;
INSERT INTO u_local VALUES (1, 10), (2, 20);
ALTER TABLE u_local ADD COLUMN x UInt32 DEFAULT a + 5;
ALTER TABLE u_local UPDATE a = 0 WHERE k = 2 SETTINGS mutations_sync = 2;
SELECT * FROM u_local ORDER BY k;
CREATE MATERIALIZED VIEW feed ENGINE = Log AS SELECT k FROM u_local WHERE x > 0;
ALTER TABLE u_local DROP COLUMN x; -- { serverError ALTER_OF_COLUMN_IS_FORBIDDEN }
DROP TABLE feed;
SELECT count(j.a), uniq(j.a), any(j.a), groupArray(j.a), count(DISTINCT j.a), count(j.a.:Int64) FROM (SELECT arrayJoin(['{}', '{"a":1}'])::JSON AS j);
CREATE TABLE m (m Map(String, UInt8)) ENGINE = Memory;
INSERT INTO m FORMAT JSONEachRow {"m": {"a": 1, "b": 2, "a": 3}};
SELECT m, m['a'], arraySlice(NULL, 1, 2) FROM m;
SELECT arrayResize(NULL, 1); -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
