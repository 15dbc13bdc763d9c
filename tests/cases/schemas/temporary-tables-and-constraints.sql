-- A temporary table hides a stored one of its name, and a constraint refuses a whole insert.
CREATE TABLE ages_local (id UInt32, age Int16, CONSTRAINT alive CHECK age BETWEEN 0 AND 150) ENGINE = MergeTree ORDER BY id;
CREATE TABLE ages AS ages_local ENGINE = Distributed('test', 'default', 'ages_local', id);
INSERT INTO ages SELECT number, number * 10 FROM numbers(6);
INSERT INTO ages VALUES (7, 20), (8, -1); -- { serverError VIOLATED_CONSTRAINT }
ALTER TABLE ages_local DROP CONSTRAINT alive;
CREATE TABLE picks (id UInt32) ENGINE = Memory;
CREATE TEMPORARY TABLE picks (id UInt32, twice UInt64 DEFAULT id * 2);
INSERT INTO picks (id) VALUES (1), (4);
INSERT INTO picks (id) SELECT max(id) FROM ages;
SELECT picks.twice, age FROM ages JOIN picks USING (id) ORDER BY id;
SELECT count() FROM default.picks;
CREATE TEMPORARY TABLE old AS SELECT id FROM ages WHERE age > 30;
CREATE TABLE kept ENGINE = Memory AS SELECT id FROM ages WHERE id IN old;
SELECT sum(id) FROM kept;
SELECT count() FROM ages;
TRUNCATE TABLE old;
SELECT count() FROM old;
DROP TEMPORARY TABLE old;
EXISTS TEMPORARY TABLE old;
DROP TABLE picks;
DESCRIBE picks;
