-- The sharding keys part a key's rows, or leave it to chance, and FINAL still sees them all.
CREATE TABLE bikes_local (id UInt32, dock UInt8, note Nullable(String)) ENGINE = ReplacingMergeTree ORDER BY id;
CREATE TABLE bikes AS bikes_local ENGINE = Distributed('test', 'default', 'bikes_local', dock);
INSERT INTO bikes VALUES (1, 3, 'a'), (2, 0, 'b'), (1, 2, 'c'), (3, 1, NULL), (1, 1, 'd'), (2, 1, 'e');
SELECT * FROM bikes FINAL ORDER BY id;
INSERT INTO bikes VALUES (1, 0, 'f');
INSERT INTO bikes VALUES (1, 1, 'g'), (3, 2, 'h');
INSERT INTO bikes VALUES (3, 1, 'i'), (4, 0, 'j');
SELECT * FROM bikes FINAL ORDER BY id;
SELECT count() FROM bikes FINAL;
SELECT count() FROM bikes SETTINGS final = 1;
SELECT id FROM bikes FINAL WHERE dock = 0 ORDER BY id;
SELECT id FROM bikes FINAL WHERE id < 3 AND note IN ('a', 'b', 'e', 'f');
SELECT a.id, b.note FROM bikes AS a FINAL JOIN bikes AS b FINAL ON a.dock = b.id ORDER BY a.id;
SELECT count() FROM (SELECT * FROM bikes) SETTINGS final = 1;
OPTIMIZE TABLE bikes_local FINAL;
INSERT INTO bikes VALUES (4, 3, 'k');
SELECT * FROM bikes FINAL ORDER BY id;
-- The highest version wins, and of equal ones the later. A deletion hides its key.
CREATE TABLE cards_local (owner String, day Date, n Int8, at DateTime64(3, 'UTC'), gone UInt8) ENGINE = ReplacingMergeTree(at, gone) PARTITION BY toYYYYMM(day) ORDER BY lower(owner);
CREATE TABLE cards AS cards_local ENGINE = Distributed('test', 'default', 'cards_local', cityHash64(lower(owner)));
INSERT INTO cards VALUES ('ann', '2024-01-05', 1, '2024-01-01 00:00:00.500', 0), ('bo', '2024-01-05', 2, '2024-01-01 00:00:00', 0), ('cy', '2024-01-05', 3, '2024-01-01 00:00:00', 0);
INSERT INTO cards VALUES ('Ann', '2024-01-06', 4, '2024-01-01 00:00:00.499', 1), ('BO', '2024-02-05', 5, '2024-01-01 00:00:00', 0), ('cy', '2024-01-05', 6, '2024-01-02 00:00:00', 1);
SELECT owner, n FROM cards FINAL ORDER BY n;
SELECT owner, n FROM cards FINAL ORDER BY n SETTINGS do_not_merge_across_partitions_select_final = 1;
SELECT owner, n FROM cards FINAL WHERE toYYYYMM(day) = 202401 ORDER BY n;
OPTIMIZE TABLE cards_local FINAL;
SELECT owner, n, gone FROM cards ORDER BY n;
INSERT INTO cards VALUES ('di', '2024-01-05', 7, 0, 2); -- { serverError INCORRECT_DATA }
OPTIMIZE TABLE cards_local FINAL CLEANUP; -- { serverError SUPPORT_IS_DISABLED }
CREATE TABLE swept (k UInt8, v UInt64, gone UInt8) ENGINE = ReplacingMergeTree(v, gone) ORDER BY k SETTINGS allow_experimental_replacing_merge_with_cleanup = 1;
INSERT INTO swept VALUES (1, 256, 1), (2, 300, 0);
SYSTEM STOP MERGES swept;
INSERT INTO swept VALUES (1, 255, 0), (2, 2, 1);
SELECT k, v FROM swept FINAL PREWHERE v < 256;
SYSTEM START MERGES swept;
OPTIMIZE TABLE swept FINAL CLEANUP;
SELECT * FROM swept;
CREATE TABLE lone (v UInt8) ENGINE = ReplacingMergeTree ORDER BY tuple() SETTINGS index_granularity = 8192;
SYSTEM STOP MERGES lone;
INSERT INTO lone SETTINGS optimize_on_insert = 0 VALUES (1), (3), (2);
SELECT groupArray(v) FROM lone;
CREATE TABLE plain (v UInt8) ENGINE = MergeTree ORDER BY v;
SELECT * FROM plain FINAL; -- { serverError ILLEGAL_FINAL }
SELECT count() FROM plain SETTINGS final = 1;
SELECT * FROM numbers(1) FINAL; -- { serverError ILLEGAL_FINAL }
