-- A key that gains a column tells new rows apart, and a new TTL acts on the rows that are there.
CREATE TABLE marks_local (pupil UInt32, day Date, mark UInt8) ENGINE = ReplacingMergeTree ORDER BY pupil;
CREATE TABLE marks AS marks_local ENGINE = Distributed('test', 'default', 'marks_local', pupil);
INSERT INTO marks VALUES (1, '2001-01-01', 5), (2, '2090-01-01', 6);
ALTER TABLE marks_local ADD COLUMN term UInt8, MODIFY ORDER BY (pupil, term), ADD INDEX by_mark mark TYPE minmax GRANULARITY 2;
ALTER TABLE marks ADD COLUMN IF NOT EXISTS term UInt8;
INSERT INTO marks VALUES (1, '2090-01-01', 7, 1), (2, '2090-01-01', 8, 0);
SELECT * FROM marks FINAL ORDER BY pupil, term;
ALTER TABLE marks_local MODIFY TTL day + INTERVAL 1 YEAR SETTINGS mutations_sync = 2;
SELECT * FROM marks FINAL ORDER BY pupil, term;
ALTER TABLE marks_local MODIFY ORDER BY (pupil, term, mark); -- { serverError BAD_ARGUMENTS }
