-- Dictionaries over a sharded table: each kind of key, defaults, joins, and rows that wait for a reload.
CREATE TABLE rates_local (id UInt64, name String, n Nullable(Int32), parent UInt64, since Date, until Nullable(Date)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE rates AS rates_local ENGINE = Distributed('test', 'default', 'rates_local', cityHash64(name));
INSERT INTO rates VALUES (1, 'one', NULL, 0, '2020-01-01', '2020-01-31'), (1, 'uno', 5, 0, '2020-01-15', '2020-03-01'), (2, 'two', 2, 1, '2020-01-01', NULL), (3, 'three', 3, 2, '2020-01-01', '2020-01-02');
CREATE DICTIONARY d (id UInt32, name String DEFAULT 'none', n Nullable(Int32), parent UInt64 HIERARCHICAL, loud String EXPRESSION upper(name)) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 'rates_local' WHERE 'length(name) > 3 OR n IS NULL OR id = 2')) LAYOUT(HASHED()) LIFETIME(0);
CREATE DICTIONARY pairs (id UInt8, name String, parent UInt64) PRIMARY KEY id, name SOURCE(CLICKHOUSE(QUERY 'SELECT parent, name, id FROM rates')) LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0);
CREATE DICTIONARY spans (id UInt64, since Date, until Nullable(Date), name String) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 'rates')) LAYOUT(RANGE_HASHED()) RANGE(MIN since MAX until) LIFETIME(0);
SELECT number, dictGet(d, ('name', 'n'), number), dictHas(d, number), dictGetOrNull('default.d', 'loud', number), dictGetOrDefault(d, 'n', number, 7) FROM numbers(3);
SELECT dictGet(d, 'name', 5000000000), dictGet(d, 'name', nullIf(1, 1)), dictGetHierarchy(d, 3), dictIsIn(d, 3, 1), dictIsIn(d, 1, 3);
SELECT name, arrayMap(x -> dictGetUInt64(pairs, 'parent', (x, name)), [1, 3]) FROM rates ORDER BY name;
SELECT id, day, dictGetOrDefault(spans, 'name', id, day, '-') FROM rates ARRAY JOIN [toDate('2019-12-31'), toDate('2020-01-20'), toDate('2020-03-01')] AS day WHERE name != 'uno' ORDER BY id, day;
SELECT r.name, d.loud FROM rates AS r LEFT JOIN d ON d.id = r.parent ORDER BY r.name;
SELECT dictGet(d, 'nope', 1); -- { serverError BAD_ARGUMENTS }
SELECT dictGetUInt8(d, 'name', 1); -- { serverError TYPE_MISMATCH }
SELECT dictGet(d, 'name', -1); -- { serverError CANNOT_CONVERT_TYPE }
INSERT INTO rates (id, name) VALUES (7, 'seven');
SELECT dictGet(d, 'name', 7);
SYSTEM RELOAD DICTIONARY d;
SELECT dictGet(d, 'name', 7);
DROP DICTIONARY d;
DROP DICTIONARY pairs;
DROP DICTIONARY spans;
