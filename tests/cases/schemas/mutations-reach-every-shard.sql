-- UPDATE reads each row as it was, recomputes what depends on it, and a changed sharding key still joins.
SET mutations_sync = 2, allow_nondeterministic_mutations = 1;
CREATE TABLE bins_local (id UInt32, zone UInt32, a Int32, b Int32, note Nullable(String), total Int64 MATERIALIZED a + b, half ALIAS intDiv(a, 2)) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id;
CREATE TABLE bins AS bins_local ENGINE = Distributed('test', 'default', 'bins_local', zone);
CREATE TABLE zones_local (zone UInt32, label String) ENGINE = MergeTree ORDER BY zone;
CREATE TABLE zones AS zones_local ENGINE = Distributed('test', 'default', 'zones_local', zone);
INSERT INTO bins SELECT number, number % 4, number, 100, if(number % 3 = 0, NULL, 'n') FROM numbers(12);
INSERT INTO zones SELECT number, concat('z', toString(number)) FROM numbers(5);
ALTER TABLE bins_local UPDATE a = b, b = a + 1 WHERE half = 1;
ALTER TABLE bins_local UPDATE b = intDiv(60, a) WHERE a != 0 AND id < 2;
SELECT id, a, b, total FROM bins WHERE id < 5 ORDER BY id;
ALTER TABLE bins_local UPDATE zone = zone + 1 WHERE id % 3 = 1;
SELECT label, count() FROM bins JOIN zones USING (zone) GROUP BY label ORDER BY label;
ALTER TABLE bins_local UPDATE a = (SELECT max(zone) FROM zones) WHERE zone IN (SELECT zone FROM zones WHERE label = 'z2');
SELECT id, a FROM bins WHERE zone = 2 ORDER BY id;
ALTER TABLE bins_local UPDATE note = 'gone' WHERE id = 3, DELETE WHERE note = 'gone';
ALTER TABLE bins_local DELETE IN PARTITION 1 WHERE id > 8;
DELETE FROM bins_local WHERE note != 'n' OR id = 4;
SELECT id FROM bins ORDER BY id;
DELETE FROM bins_local WHERE 1;
SELECT count() FROM bins;
ALTER TABLE bins_local UPDATE id = 1 WHERE 1; -- { serverError CANNOT_UPDATE_COLUMN }
ALTER TABLE bins_local UPDATE total = 1 WHERE 1; -- { serverError CANNOT_UPDATE_COLUMN }
ALTER TABLE bins_local DELETE WHERE missing = 1; -- { serverError UNKNOWN_IDENTIFIER }
