CREATE TABLE trips_local (id UInt32, at DateTime('UTC'), city String) ENGINE = MergeTree PARTITION BY toYYYYMM(at) ORDER BY id;
CREATE TABLE trips AS trips_local ENGINE = Distributed('test', 'default', 'trips_local', id);
INSERT INTO trips SELECT number, toDateTime('2024-01-20 00:00:00', 'UTC') + number * 864000, ['Lima', 'Oslo'][1 + number % 2] FROM numbers(8);
SELECT _partition_id, _partition_value, count() FROM trips GROUP BY ALL ORDER BY ALL;
SELECT partition, partition_id, sum(rows) FROM system.parts WHERE table = 'trips_local' AND active GROUP BY ALL ORDER BY ALL;
SELECT id FROM trips WHERE toYYYYMM(at) IN (202402, 202405) ORDER BY id;
SELECT id FROM trips WHERE at >= '2024-03-10 00:00:00' OR _partition_id = '202401' ORDER BY id;
SELECT count() FROM trips WHERE _partition_id = 'none';
CREATE TABLE kinds (d Date, t DateTime('UTC'), i Int8, s String, f Nullable(UInt8)) ENGINE = MergeTree PARTITION BY (d, t, i) ORDER BY tuple();
CREATE TABLE texts AS kinds ENGINE = MergeTree PARTITION BY (s, d, i) ORDER BY tuple();
CREATE TABLE days AS kinds ENGINE = MergeTree PARTITION BY d ORDER BY tuple();
CREATE TABLE whole AS kinds ENGINE = MergeTree PARTITION BY tuple() ORDER BY i;
INSERT INTO kinds VALUES ('2024-01-02', 100, -1, 'x', NULL);
INSERT INTO texts SELECT * FROM kinds;
INSERT INTO days SELECT * FROM kinds;
INSERT INTO whole SELECT * FROM kinds;
SELECT table, partition, partition_id FROM system.parts WHERE table IN ('kinds', 'texts', 'days', 'whole') ORDER BY table;
SELECT _part_offset, _part IN (SELECT name FROM system.parts) FROM whole;
INSERT INTO days (d) SELECT toDate(number) FROM numbers(101); -- { serverError TOO_MANY_PARTS }
SELECT count() FROM days;
-- DEDUPLICATE, in one partition and then by some columns.
INSERT INTO trips SELECT * FROM trips WHERE id < 4;
OPTIMIZE TABLE trips_local PARTITION 202401 FINAL DEDUPLICATE;
SELECT id, count() FROM trips WHERE id < 4 GROUP BY id ORDER BY id;
INSERT INTO trips SELECT id, at, 'Pune' FROM trips WHERE id = 7;
OPTIMIZE TABLE trips_local FINAL DEDUPLICATE BY id; -- { serverError THERE_IS_NO_COLUMN }
OPTIMIZE TABLE trips_local FINAL DEDUPLICATE BY * EXCEPT city;
SELECT id, city FROM trips ORDER BY id;
