-- A scalar subquery may read another's value, on the coordinator and on the shards.
CREATE TABLE scores_local (id UInt32, n UInt32) ENGINE = MergeTree ORDER BY id;
CREATE TABLE scores AS scores_local ENGINE = Distributed('test', 'default', 'scores_local', id);
INSERT INTO scores SELECT number, number * 7 % 11 FROM numbers(20);
SELECT (SELECT (SELECT count() FROM scores) + 1);
SELECT id FROM scores WHERE n = (SELECT max(n) FROM scores WHERE n < (SELECT max(n) FROM scores)) ORDER BY id;
SELECT count() + (SELECT min(id) + (SELECT max(n) FROM scores) FROM scores) FROM scores WHERE id < (SELECT max(n) FROM scores);
SELECT id FROM scores WHERE id IN (SELECT n FROM scores WHERE n > (SELECT avg(n) FROM scores)) AND n < (SELECT avg(n) FROM scores) ORDER BY id;
SELECT a.id FROM scores a LEFT JOIN scores b ON a.n = b.id AND a.id + b.n > (SELECT max(id) FROM scores) WHERE b.id > 0 ORDER BY a.id;
SELECT count() FROM scores WHERE toString(n) LIKE (SELECT concat(toString(min(n) + 1), '%') FROM scores);
SELECT id FROM scores WHERE arrayExists(x -> (x, n) IN (SELECT id, n FROM scores WHERE id < 3), [id, 1]) ORDER BY id;
SELECT arrayFilter(x -> x NOT IN (SELECT toInt8(n) FROM scores WHERE id > 100), [1, NULL, 300]);
SELECT arrayMap(x -> x IN (SELECT nullIf(n, 0) FROM scores), [0, 1, NULL, 300]) SETTINGS transform_null_in = 1;
SELECT count() FROM scores a WHERE EXISTS (SELECT 1 FROM scores b WHERE nullIf(b.n, 0) <=> nullIf(a.id, 12));
SELECT count() FROM scores a WHERE NOT EXISTS (SELECT 1 FROM scores b WHERE nullIf(b.n, 0) <=> nullIf(a.id, 12));
SELECT count() FROM scores a WHERE EXISTS (SELECT 1 FROM scores b WHERE b.id = a.n AND a.id IN (SELECT n FROM scores WHERE id < 6));
