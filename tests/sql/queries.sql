-- Queries over schema.sql that ClickHouse takes and that we can only rewrite.
SELECT user, argMax(kind, at), topK(3)(tags['page']), uniqMerge(users) FROM shop.events FINAL SAMPLE 1/10 OFFSET 1/2 JOIN shop.totals USING (day) PREWHERE user > 0 GROUP BY user;
SELECT items.sku, i.price, tags.keys, payload.a.b, point.x, point.`y z`, geo.city, hour FROM shop.events AS e ARRAY JOIN items, items AS i WHERE user IN (SELECT id FROM users);
SELECT dictGet(shop.names, 'name', user), dictGetOrDefault('shop.names', 'name', user, ''), twice(user), _part, _partition_id, _shard_num FROM shop.events;
SELECT toIPv4('1.2.3.4'), CAST(user AS Int256), map('a', 1), mapFilter((k, v) -> v != '', tags), arrayFold(acc, x -> acc + x, [1], 0), payload.a.:Int64, payload.^a FROM shop.events;
SELECT r.anything, other FROM s3('bucket/*.csv', CSV, SETTINGS max_threads = 1) AS r JOIN users AS u ON r.id = u.id WHERE r.id IN (SELECT id FROM users);
SELECT * FROM (SELECT * FROM remote('host', shop.events)) AS r LEFT JOIN users USING (id) UNION ALL SELECT 1, 2;
SELECT name FROM system.tables WHERE name IN (SELECT name FROM users);
SELECT * FROM users WHERE id = {id:UInt64} AND id IN {ids:Array(UInt64)} LIMIT {n:UInt32} SETTINGS some_future_setting = 1, additional_table_filters = {'users': 'id > 1'};
SELECT day, count() AS n FROM shop.events GROUP BY day WITH TOTALS ORDER BY toString(n) COLLATE 'en', day WITH FILL FROM today() - 7 TO today() STEP INTERVAL 1 DAY INTERPOLATE (n AS n + 1);
WITH RECURSIVE chain AS (SELECT id FROM users UNION ALL SELECT id + 1 FROM chain WHERE id < 5) SELECT * FROM chain;
SELECT windowFunnel(3600)(toDateTime(at), kind = 'view', kind = 'buy'), sumMap([1], [2]), quantilesTDigestIf(0.5)(size, size > 0), myAggregate(size) FROM shop.events GROUP BY user;
SELECT * FROM users AS a PASTE JOIN users AS b;
SELECT anything FROM (SELECT COLUMNS('^i') FROM users) WHERE anything IN (SELECT * EXCEPT 'a' FROM users);
SELECT * FROM by_id(id = 1);
SELECT a, b FROM renamed WHERE a IN (SELECT id FROM named);
SELECT id FROM users UNION ALL SELECT name FROM users;
SELECT * FROM buffered AS b GLOBAL ANY LEFT JOIN shop.lookup AS l USING id;
