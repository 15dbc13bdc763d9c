CREATE TABLE sales_local (id UInt32, day Date, shop String, n UInt8) ENGINE = ReplacingMergeTree PARTITION BY (toYYYYMM(day), shop) ORDER BY id;
CREATE TABLE sales AS sales_local ENGINE = Distributed('test', 'default', 'sales_local', id + n);
CREATE TABLE staging_local AS sales_local;
CREATE TABLE staging AS sales_local ENGINE = Distributed('test', 'default', 'staging_local', id + n);
INSERT INTO staging VALUES (1, '2024-01-01', 'a', 7), (9, '2024-01-01', 'a', 7);
INSERT INTO staging VALUES (1, '2024-01-01', 'a', 8), (3, '2024-02-01', 'a', 8);
OPTIMIZE TABLE staging_local FINAL;
INSERT INTO sales VALUES (1, '2024-01-01', 'a', 1), (2, '2024-01-01', 'b', 1), (3, '2024-02-01', 'a', 1), (4, '2024-02-01', 'a', 1);
INSERT INTO sales VALUES (1, '2024-01-01', 'a', 2);
INSERT INTO sales VALUES (1, '2024-01-01', 'a', 3);
-- Attached rows are the newest, and keep their order among themselves.
ALTER TABLE sales_local ATTACH PARTITION (202401, 'a') FROM staging_local;
SELECT id, n FROM sales FINAL ORDER BY id;
ALTER TABLE sales_local REPLACE PARTITION tuple(toYYYYMM(toDate('2024-02-10')), 'a') FROM staging_local;
TRUNCATE TABLE staging_local;
SELECT id, n FROM sales FINAL ORDER BY id;
ALTER TABLE sales_local REPLACE PARTITION (202402, 'a') FROM staging_local; -- { serverError BAD_ARGUMENTS }
ALTER TABLE sales_local MOVE PARTITION (202401, 'b') TO TABLE staging_local;
SELECT id, n FROM staging FINAL ORDER BY id;
ALTER TABLE sales_local DETACH PARTITION (202401, 'a');
SELECT id, n FROM sales FINAL ORDER BY id;
INSERT INTO sales VALUES (1, '2024-01-01', 'a', 4);
ALTER TABLE sales_local ATTACH PARTITION (202401, 'a');
SELECT id, n FROM sales FINAL ORDER BY id;
ALTER TABLE sales_local DROP PARTITION 202401; -- { serverError INVALID_PARTITION_VALUE }
ALTER TABLE sales_local DROP PARTITION (209901, 'a');
ALTER TABLE sales_local DROP PARTITION ALL;
SELECT count() FROM sales;
CREATE TABLE days (day Date, n UInt8) ENGINE = MergeTree PARTITION BY day ORDER BY n SETTINGS non_replicated_deduplication_window = 10;
INSERT INTO days VALUES ('2024-01-01', 1);
INSERT INTO days VALUES ('2024-01-02', 2);
INSERT INTO days VALUES ('2024-01-03', 3);
ALTER TABLE days DROP PARTITION '2024-01-01';
ALTER TABLE days DROP PARTITION ID '20240102';
SELECT n FROM days;
INSERT INTO days VALUES ('2024-01-01', 1);
INSERT INTO days VALUES ('2024-01-03', 3);
SELECT n FROM days ORDER BY n;
CREATE TABLE months AS days ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY n;
ALTER TABLE months ATTACH PARTITION ALL FROM days; -- { serverError BAD_ARGUMENTS }
ALTER TABLE days MODIFY TTL day + INTERVAL 1 DAY WHERE n = 1 SETTINGS mutations_sync = 1;
SELECT n FROM days;
