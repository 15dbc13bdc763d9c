-- A MATERIALIZED column over a cleared one is computed once. The cleared one follows its default.
SET mutations_sync = 2;
CREATE TABLE c (k UInt8, x UInt8, m UInt16 MATERIALIZED x + 10, n UInt16 MATERIALIZED m * 2, d UInt16 DEFAULT x + 20) ENGINE = MergeTree PARTITION BY k ORDER BY k;
INSERT INTO c (k, x) VALUES (1, 5), (2, 6);
ALTER TABLE c CLEAR COLUMN x IN PARTITION 1;
ALTER TABLE c MODIFY COLUMN m UInt16 MATERIALIZED x + 100;
SELECT k, x, m, n, d FROM c ORDER BY k;
ALTER TABLE c MODIFY COLUMN x UInt8 DEFAULT 3;
SELECT k, x, m, n, d FROM c ORDER BY k;
