-- An insert that is sent again after DROP PARTITION fills that partition and doubles no other.
CREATE TABLE d_l (k UInt32) ENGINE = MergeTree PARTITION BY k % 3 ORDER BY k SETTINGS non_replicated_deduplication_window = 100;
CREATE TABLE d AS d_l ENGINE = Distributed(c, default, d_l, intDiv(k, 3));
INSERT INTO d VALUES (1), (2), (3), (4), (5), (6);
INSERT INTO d SETTINGS insert_deduplication_token = 'b' VALUES (10), (11);
ALTER TABLE d_l DROP PARTITION 1;
INSERT INTO d VALUES (1), (2), (3), (4), (5), (6);
INSERT INTO d VALUES (1), (2), (3), (4), (5), (6);
SELECT arraySort(groupArray(k)) FROM d;
ALTER TABLE d_l DROP PARTITION 0;
INSERT INTO d SETTINGS insert_deduplication_token = 'b' VALUES (10), (11);
INSERT INTO d VALUES (1), (2), (3), (4), (5), (6);
SELECT arraySort(groupArray(k)) FROM d;
