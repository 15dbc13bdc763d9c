-- The shards' copies of a tiny table follow a name that moves to another column of the same files.
CREATE TABLE facts_local (k UInt32, z UInt32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE facts AS facts_local ENGINE = Distributed('test', 'default', 'facts_local', k);
CREATE TABLE zones_local (z UInt32, x UInt32, y UInt32) ENGINE = MergeTree ORDER BY z;
CREATE TABLE zones AS zones_local ENGINE = Distributed('test', 'default', 'zones_local', z);
INSERT INTO facts SELECT number, number % 3 FROM numbers(3000);
INSERT INTO zones SELECT number, 1, 100 FROM numbers(3);
SELECT sum(x) FROM facts JOIN zones USING z;
ALTER TABLE zones_local DROP COLUMN x;
ALTER TABLE zones_local RENAME COLUMN y TO x;
SELECT sum(x) FROM facts JOIN zones USING z;
