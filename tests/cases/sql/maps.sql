-- Maps are stored, filtered, unrolled, grouped, joined and sorted as the arrays of their entries.
CREATE TABLE spans_local (id UInt32, tags Map(LowCardinality(String), String), sizes Map(String, Nullable(UInt16)) DEFAULT map('n', id), errors Map(String, String) MATERIALIZED mapFilter((k, v) -> k LIKE 'error%', tags), items Array(Tuple(name String, counts Array(UInt8)))) ENGINE = MergeTree ORDER BY id;
CREATE TABLE spans AS spans_local ENGINE = Distributed('test', 'default', 'spans_local', cityHash64(tags));
INSERT INTO spans (id, tags, items) VALUES (1, {'host': 'a', 'error.kind': 'io'}, [('x', [1, 2])]), (2, {}, []), (3, map('host', 'b'), [('y', []), ('z', [3])]);
INSERT INTO spans (id, tags, sizes) SELECT number + 4, map('host', ['a', 'b'][number % 2 + 1]), map('n', NULL, 'm', number) FROM numbers(4);
SELECT id, tags, sizes, errors FROM spans ORDER BY id;
SELECT tags['host'] AS host, count(), sum(sizes['n']) FROM spans WHERE mapContains(tags, 'host') GROUP BY host ORDER BY host;
SELECT id, tags.keys, tags.values, tags.size0, sizes.values.null, items.name, items.counts.size1 FROM spans WHERE id < 5 ORDER BY id;
SELECT id, tag, tag.1 FROM spans ARRAY JOIN tags AS tag WHERE id < 4 ORDER BY id, tag;
SELECT id, k, v FROM spans LEFT ARRAY JOIN tags.keys AS k, tags.values AS v WHERE id < 3 ORDER BY id, k;
SELECT arrayJoin(tags) AS entry, count() FROM spans GROUP BY entry ORDER BY entry;
SELECT tags, count(), min(id) FROM spans GROUP BY tags ORDER BY tags DESC;
SELECT DISTINCT sizes FROM spans WHERE id > 5 ORDER BY sizes;
SELECT a.id, b.id, b.tags FROM spans AS a LEFT JOIN (SELECT * FROM spans WHERE id > 5) AS b ON a.tags = b.tags ORDER BY a.id, b.id;
SELECT id FROM spans WHERE tags IN (SELECT tags FROM spans WHERE id = 3) ORDER BY id;
SELECT argMax(tags, id), max(tags), uniqExact(tags), arraySort(groupArray(errors)) FROM spans;
SELECT id, lagInFrame(tags) OVER (ORDER BY id), if(id = 1, tags, map('else', 'x')) FROM spans ORDER BY id LIMIT 3;
SELECT tags FROM spans WHERE id = 1 UNION ALL SELECT map('error.kind', 'io') WHERE 0;
CREATE TABLE bad (m Map(Nullable(String), UInt8)) ENGINE = Memory; -- { serverError BAD_ARGUMENTS }
