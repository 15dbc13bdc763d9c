-- A JSON column keeps documents of any shape. Declared paths have their types, and the rest are Dynamic.
CREATE TABLE logs_local (id UInt32, body JSON(max_dynamic_paths = 0, level LowCardinality(String), http.status UInt16, scope JSON(max_dynamic_paths = 0), SKIP password, SKIP REGEXP '^tmp'), extra JSON(), user String MATERIALIZED body.user.name::String) ENGINE = MergeTree ORDER BY (body.level, id);
CREATE TABLE logs AS logs_local ENGINE = Distributed('test', 'default', 'logs_local', id);
INSERT INTO logs (id, body) VALUES (1, '{"level": "warn", "http": {"status": "404", "ms": 1.5}, "user": {"name": "ann"}, "password": "x"}'), (2, '{"level": "info", "http.ms": 20, "tmp1": 1, "scope": {"b": 1, "a": [1]}}'), (3, '{}');
INSERT INTO logs (id, body, extra) SELECT 4, '{"level": "warn", "user": {"name": "bob"}, "list": [{"n": 1}, {"n": 2}]}', CAST(map('k', 'v'), 'JSON');
SELECT id, body, extra, user FROM logs ORDER BY id;
SELECT body.level, count(), max(body.http.status) FROM logs GROUP BY body.level ORDER BY body.level;
SELECT id, body.http.ms, dynamicType(body.http.ms), body.http.ms.:Int64, body.`http.ms`::Float64, body.^user, body.scope.a, toString(body.list[].n) AS n FROM logs ORDER BY id;
SELECT id FROM logs WHERE body.http.ms > 2 OR body.user.name = 'ann' ORDER BY id;
SELECT id FROM logs AS l WHERE l.body.user.name IS NOT NULL ORDER BY l.body.user.name.:String DESC;
SELECT sum(body.http.ms::Float64), uniqExact(extra) FROM logs;
SELECT a.id, b.id, b.extra FROM logs AS a LEFT JOIN logs AS b ON a.body.user.name::String = b.user AND b.id > 3 ORDER BY a.id;
SELECT arrayJoin(JSONAllPaths(body)) AS path, count() FROM logs GROUP BY path ORDER BY path;
SELECT id FROM logs ORDER BY body.http.ms; -- { serverError ILLEGAL_COLUMN }
SELECT a.id, b.extra, b.extra.k FROM logs AS a LEFT JOIN logs AS b ON a.id = b.id - 1 ORDER BY a.id SETTINGS join_use_nulls = 1;
CREATE TABLE bad (j JSON) ENGINE = MergeTree ORDER BY j; -- { serverError DATA_TYPE_CANNOT_BE_USED_IN_KEY }
