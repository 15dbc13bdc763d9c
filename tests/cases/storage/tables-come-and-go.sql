-- Rows follow a table through RENAME and EXCHANGE, and never pass to a new table of the same name.
CREATE DATABASE d;
CREATE TABLE d.a ENGINE = MergeTree ORDER BY x AS SELECT number AS x FROM numbers(3);
CREATE TABLE IF NOT EXISTS d.a ENGINE = Log AS SELECT 'ignored' AS y;
CREATE TABLE d.b ENGINE = Log AS SELECT 'b' AS y;
RENAME TABLE d.a TO d.c, d.b TO d.a, d.c TO d.b;
SELECT * FROM d.a;
SELECT sum(x) FROM d.b;
EXCHANGE TABLES d.a AND d.b;
SELECT sum(x) FROM d.a;
CREATE OR REPLACE TABLE d.a ENGINE = MergeTree ORDER BY x AS SELECT x * 10 AS x FROM d.a;
INSERT INTO d.a SELECT * FROM d.a;
RENAME DATABASE d TO e;
SELECT sum(x) FROM e.a;
EXISTS TABLE d.a;
EXISTS e.a;
EXISTS VIEW e.a;
EXISTS DATABASE e;
SHOW TABLES FROM e;
SELECT name, engine, total_rows, sorting_key FROM system.tables WHERE database = 'e' ORDER BY name;
SELECT table, name, type, position, is_in_sorting_key FROM system.columns WHERE database = 'e' ORDER BY table;
SELECT sum(rows) FROM system.parts WHERE database = 'e' AND table = 'a' AND active;
DROP TABLE e.b;
CREATE TABLE e.b (y String) ENGINE = Log;
SELECT count() FROM e.b;
TRUNCATE TABLE e.a;
TRUNCATE TABLE IF EXISTS e.missing;
SELECT count() FROM e.a;
CREATE VIEW e.v AS SELECT x + 1 AS next FROM e.a;
DESCRIBE e.v;
DESCRIBE (SELECT 1 AS a, 'x');
INSERT INTO e.v VALUES (1); -- { serverError NOT_IMPLEMENTED }
TRUNCATE TABLE e.v; -- { serverError NOT_IMPLEMENTED }
TRUNCATE TABLE system.tables; -- { serverError NOT_IMPLEMENTED }
SHOW CREATE DATABASE e;
DROP DATABASE e;
SELECT count() FROM system.tables WHERE database = 'e';
