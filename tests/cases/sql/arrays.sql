-- ARRAY JOIN, arrayJoin, lambdas and tuples.
CREATE TABLE a_local (id Int64, x Int32, s String, arr Array(UInt8), t Tuple(p UInt8, q String), n Nullable(Int32)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE a AS a_local ENGINE = Distributed(test, default, a_local, id);
INSERT INTO a VALUES (1,10,'a',[1,2],(1,'q'),NULL), (2,20,'b',[],(2,'r'),5), (5,20,'b',[3],(2,'r'),11);
CREATE TABLE b_local (id Int32, x Int32, age UInt8) ENGINE = MergeTree ORDER BY id;
CREATE TABLE b AS b_local ENGINE = Distributed(test, default, b_local, id);
INSERT INTO b VALUES (1,11,7), (3,33,9);
CREATE TABLE users_local (id UInt32, name String, country LowCardinality(String), age Nullable(UInt8), signup Date, tags Array(String), plan Enum8('free'=1,'pro'=2)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE users AS users_local ENGINE = Distributed(test, default, users_local, id);
INSERT INTO users VALUES (1,'Ann','DE',31,'2024-01-05',['a','b'],'pro'), (2,'Bob','US',NULL,'2024-02-11',[],'free'), (3,'Cy','US',25,'2024-02-20',['b'],'free'), (4,'Di','FR',47,'2023-12-31',['c','a'],'pro'), (0,'Zed','DE',25,'2024-03-01',[],'free');
CREATE TABLE orders_local (id UInt64, user_id UInt32, amount Decimal(10,2), qty Int16, status String, ts DateTime, coupon Nullable(String)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE orders AS orders_local ENGINE = Distributed(test, default, orders_local, id);
INSERT INTO orders VALUES (1,1,10.50,1,'paid','2024-01-06 10:00:00',NULL), (2,1,99.99,3,'paid','2024-02-01 12:30:00','X'), (3,2,5,2,'new','2024-02-12 00:00:01',NULL), (4,3,42.10,1,'refund','2024-02-21 23:59:59','Y'), (5,9,7.25,5,'paid','2024-03-03 08:00:00','X'), (6,1,0.01,-1,'new','2024-03-04 08:00:00',NULL);

SELECT extract(year FROM toDate(0)), extract(day FROM toDate(0)), substring(s FROM 1 for 2), trim(both 'a' FROM s), trim(s), ltrim(s), trim(leading 'a' FROM s), position('a' IN s), dateDiff(day, toDate(0), toDate(1)), date_diff('day', toDate(0), toDate(1)), date_add(day, 1, toDate(0)), dateSub(day, 1, toDate(0)), date_add(toDate(0), INTERVAL 1 day), arrayMap(y -> y+1, arr), arrayMap((y,z) -> y+z, arr, arr), arrayMap(y,z -> y+z, arr, arr), SUBSTRING(s,1,1), LOWER(s), IF(1,2,3) FROM a ORDER BY ALL;
WITH 5 AS k, x+1 AS y, (v -> v+1) AS f SELECT k, k+1, y, y+1, f(x), arrayMap(f, arr) FROM a ORDER BY ALL;
SELECT * FROM a ARRAY JOIN arr ORDER BY ALL;
SELECT * APPLY (v -> v+1) APPLY toString FROM b ORDER BY ALL;
SELECT e, f FROM a ARRAY JOIN arr AS e, arrayMap(v->v+1, arr) AS f ORDER BY ALL;
SELECT untuple(t), untuple((1,2)) AS u FROM a ORDER BY ALL;
SELECT arrayMap(v -> v + x, [1]) FROM b GROUP BY x ORDER BY ALL;
SELECT arrayMap(v -> v + x, [1]) k, count() FROM b GROUP BY k ORDER BY ALL;
SELECT arrayMap(x -> arrayMap(y -> x + y + id, [1,2]), [10]) FROM b ORDER BY ALL;
SELECT tag, i FROM users LEFT ARRAY JOIN tags AS tag, arrayEnumerate(tags) AS i ORDER BY id, i;
SELECT user_id, arraySort(groupArray(qty)) q, arrayMap(x -> x * count(), q), arraySum(q) FROM orders GROUP BY user_id ORDER BY user_id;
SELECT arrayFilter(t -> t IN ('a', 'c'), tags), arrayExists(t -> t = name, tags) FROM users ORDER BY id;
SELECT arrayMap(t -> (SELECT max(id) FROM b), tags) FROM users ORDER BY id;
SELECT tags, tag FROM users ARRAY JOIN tags AS tag WHERE tag = 'a' ORDER BY id;
SELECT tag FROM users u ARRAY JOIN u.tags AS tag JOIN b ON b.id = u.id ORDER BY tag;
SELECT tag FROM b JOIN users u ON b.id = u.id ARRAY JOIN tags AS tag ORDER BY tag;
SELECT n FROM users ARRAY JOIN [1,2] AS n WHERE id = 1 ORDER BY ALL;
SELECT e.1, e.2 FROM b ARRAY JOIN [(id, x)] AS e ORDER BY ALL;

SELECT * FROM b ARRAY JOIN x; -- { serverError TYPE_MISMATCH }
