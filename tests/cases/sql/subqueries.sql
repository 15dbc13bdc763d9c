-- CTEs, IN, EXISTS and scalar subqueries.
CREATE TABLE a_local (id Int64, x Int32, s String, arr Array(UInt8), t Tuple(p UInt8, q String), n Nullable(Int32)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE a AS a_local ENGINE = Distributed(test, default, a_local, id);
INSERT INTO a VALUES (1,10,'a',[1,2],(1,'q'),NULL), (2,20,'b',[],(2,'r'),5), (5,20,'b',[3],(2,'r'),11);
CREATE TABLE b_local (id Int32, x Int32, age UInt8) ENGINE = MergeTree ORDER BY id;
CREATE TABLE b AS b_local ENGINE = Distributed(test, default, b_local, id);
INSERT INTO b VALUES (1,11,7), (3,33,9);
CREATE TABLE c_local (id Int64, z Int32) ENGINE = MergeTree ORDER BY id;
CREATE TABLE c AS c_local ENGINE = Distributed(test, default, c_local, id);
INSERT INTO c VALUES (1,100), (3,300), (4,400);
CREATE TABLE users_local (id UInt32, name String, country LowCardinality(String), age Nullable(UInt8), signup Date, tags Array(String), plan Enum8('free'=1,'pro'=2)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE users AS users_local ENGINE = Distributed(test, default, users_local, id);
INSERT INTO users VALUES (1,'Ann','DE',31,'2024-01-05',['a','b'],'pro'), (2,'Bob','US',NULL,'2024-02-11',[],'free'), (3,'Cy','US',25,'2024-02-20',['b'],'free'), (4,'Di','FR',47,'2023-12-31',['c','a'],'pro'), (0,'Zed','DE',25,'2024-03-01',[],'free');
CREATE TABLE orders_local (id UInt64, user_id UInt32, amount Decimal(10,2), qty Int16, status String, ts DateTime, coupon Nullable(String)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE orders AS orders_local ENGINE = Distributed(test, default, orders_local, id);
INSERT INTO orders VALUES (1,1,10.50,1,'paid','2024-01-06 10:00:00',NULL), (2,1,99.99,3,'paid','2024-02-01 12:30:00','X'), (3,2,5,2,'new','2024-02-12 00:00:01',NULL), (4,3,42.10,1,'refund','2024-02-21 23:59:59','Y'), (5,9,7.25,5,'paid','2024-03-03 08:00:00','X'), (6,1,0.01,-1,'new','2024-03-04 08:00:00',NULL);

SELECT (SELECT 1), (SELECT 1)+1, x IN (SELECT 1) FROM a;
SELECT EXISTS(SELECT 1) e, (SELECT 1,2).1 f, (id,x) IN c, (SELECT 1 WHERE 0) g, (SELECT [1]) h, x = ANY (SELECT 10) i, x > ALL (SELECT id*5 FROM b) j, x != ALL (SELECT 10) k, n IN (SELECT 5) l, x IN (SELECT n FROM a) m, x GLOBAL NOT IN (SELECT 1) o, x < ANY (SELECT x FROM b) p FROM a ORDER BY ALL;
SELECT b.id, c.id, z FROM b JOIN c ON b.id=c.id JOIN (SELECT 1 k) q ON k=c.id;
SELECT id, x AS y FROM b WHERE EXISTS (SELECT 1 FROM c WHERE z > y) ORDER BY ALL;
WITH 5 AS k SELECT (SELECT k+1), (SELECT max(z)+k FROM c);
SELECT 5 AS k, (SELECT k+1);
WITH x+1 AS y SELECT (SELECT y FROM b ORDER BY id LIMIT 1);
WITH b AS (SELECT id+1 AS id FROM b) SELECT * FROM b ORDER BY ALL;
WITH u AS (SELECT * FROM v), v AS (SELECT 1) SELECT * FROM u;
WITH [1,2] AS l, (1,3) AS m SELECT id IN l, id IN m, id IN (l), id IN (m) FROM b ORDER BY ALL;
SELECT t IN ((1,'q'),(2,'z')), t IN (1,'q'), (id,x) IN (1,10), (id,x) IN [(1,10)], t IN (SELECT 1,'q'), (id,x) IN (SELECT (1,10)), x IN (), (id,x) IN ((1,10)), (id,n) NOT IN ((1,NULL),(2,5)), (id,n) NOT IN (SELECT 2,5) FROM a ORDER BY ALL;
SELECT x IN (SELECT '11') FROM b ORDER BY ALL;
SELECT 1 IN (SELECT [1,2]);
SELECT * FROM b ASOF LEFT JOIN (SELECT id, z x FROM c) q USING (id, x) ORDER BY ALL;
SELECT * FROM (SELECT toLowCardinality('a') k) l FULL JOIN (SELECT 'b' k) r USING k ORDER BY ALL;
SELECT * FROM (SELECT toInt64(1) k) l JOIN (SELECT toUInt64(1) k) r USING k;
SELECT *, l.k, r.k FROM (SELECT 1 k) l FULL JOIN (SELECT toNullable(2) k) r USING k ORDER BY ALL;
SELECT *, l.k, r.k FROM (SELECT toNullable(1) k) l LEFT JOIN (SELECT 2 k) r USING k;
SELECT *, l.k, r.k FROM (SELECT 1 k) l LEFT JOIN (SELECT toNullable(2) k) r USING k SETTINGS join_use_nulls=1;
WITH (SELECT max(id) FROM b) AS m SELECT id FROM c WHERE id > m;
SELECT x IN in(1,1), notIn(x, (1,2)), globalIn(id, (SELECT 1)) FROM b ORDER BY ALL;
SELECT id, (SELECT count() FROM b WHERE b.id = c.id) k FROM c GROUP BY id ORDER BY ALL;
SELECT id IN (SELECT id FROM b), count() FROM c GROUP BY id IN (SELECT id FROM b) ORDER BY ALL;
SELECT * FROM (SELECT toUInt64(1) k) l JOIN (SELECT toInt32(1) k) r USING k;
SELECT *, l.k, r.k FROM (SELECT 1 k) l LEFT JOIN (SELECT 300 k) r USING k SETTINGS join_use_nulls=1;
SELECT *, l.k, r.k FROM (SELECT 1 k) l RIGHT JOIN (SELECT 300 k) r USING k SETTINGS join_use_nulls=1;
SELECT *, l.k, r.k FROM (SELECT 1 k) l RIGHT JOIN (SELECT 300 k) r USING k;
SELECT *, l.k, r.k FROM (SELECT 1 k) l RIGHT JOIN (SELECT 3 k) r USING k;
SELECT *, l.k, r.k FROM (SELECT 1 k) l FULL JOIN (SELECT 3 k) r USING k ORDER BY ALL;
SELECT l.k, r.k FROM (SELECT 1 k) l RIGHT JOIN (SELECT 3 k) r USING k SETTINGS join_use_nulls=1;
SELECT name FROM users WHERE id NOT IN (SELECT user_id FROM orders) ORDER BY name;
SELECT name FROM users u WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.user_id = u.id) ORDER BY name;
SELECT name FROM users u WHERE EXISTS (SELECT * FROM orders WHERE user_id = u.id AND amount > 10) OR age IS NULL ORDER BY name;
SELECT id FROM orders o WHERE amount > (SELECT avg(amount) FROM orders) ORDER BY id;
SELECT id FROM orders o WHERE amount >= (SELECT max(amount) FROM orders i WHERE i.user_id = o.user_id) ORDER BY id;
SELECT name, (SELECT count() FROM orders WHERE user_id = users.id) n FROM users ORDER BY name;
WITH paid AS (SELECT user_id, sum(amount) t FROM orders WHERE status='paid' GROUP BY user_id), TOP AS (SELECT * FROM paid ORDER BY t DESC LIMIT 2) SELECT name, t FROM TOP JOIN users ON users.id = TOP.user_id ORDER BY t;
WITH (SELECT sum(amount) FROM orders) AS total SELECT status, sum(amount) / total FROM orders GROUP BY status ORDER BY status;
WITH toDate('2024-02-01') AS cutoff SELECT countIf(signup >= cutoff), countIf(signup < cutoff) FROM users;
SELECT u.*, o.amount FROM users u ANY LEFT JOIN (SELECT * FROM orders WHERE id = 3) o ON u.id = o.user_id ORDER BY u.id;
SELECT o.id, u.id FROM orders o ASOF LEFT JOIN (SELECT id, toDateTime(signup) d FROM users) u ON o.user_id = u.id AND o.ts >= u.d ORDER BY o.id;
SELECT id FROM orders WHERE (user_id, status) IN (SELECT id, 'paid' FROM users) ORDER BY id;
SELECT x FROM (SELECT 1 AS x) WHERE x IN (SELECT x FROM (SELECT 1 AS x));
WITH t(k) AS (SELECT 1) SELECT k FROM t;
SELECT a.name FROM (SELECT * FROM users) a JOIN (SELECT * FROM users) b USING (id, name) WHERE b.age > 30 ORDER BY ALL;
SELECT count() FROM users u LEFT JOIN orders o ON u.id = o.user_id AND o.id IN (SELECT id FROM b);
SELECT id FROM b WHERE id = ANY (SELECT id FROM c) ORDER BY ALL;
WITH 1 AS k SELECT * FROM numbers(k);
WITH 2 AS n SELECT id FROM c ORDER BY id LIMIT n;
WITH w AS (SELECT id FROM b) SELECT id FROM c WHERE id IN w ORDER BY id;
WITH w AS (SELECT id FROM b) SELECT w.id, v.id FROM w, w v ORDER BY ALL;
SELECT q.id FROM (SELECT id FROM b) q WHERE q.id IN (SELECT q.id FROM c q WHERE z > 100);
SELECT name FROM users u WHERE u.id IN (SELECT o.user_id FROM orders o GROUP BY o.user_id HAVING sum(o.amount) > 20) ORDER BY name;
SELECT * FROM users u WHERE id IN (SELECT user_id FROM orders WHERE orders.qty > 1) ORDER BY id;
SELECT x.id, y.n FROM (SELECT id FROM users) x LEFT JOIN (SELECT user_id, count() n FROM orders GROUP BY user_id) y ON x.id = y.user_id ORDER BY x.id;
SELECT count() FROM users u JOIN (SELECT 1.5 AS id) o USING id;
SELECT count() FROM users u JOIN (SELECT toDateTime('2024-01-05') signup) o USING signup;
SELECT count() FROM users u JOIN (SELECT 'pro' plan) o USING plan;
SELECT id FROM users WHERE age IN (SELECT age FROM users WHERE id = 2) ORDER BY id SETTINGS transform_null_in=1;
SELECT id FROM users WHERE (id IN (SELECT id FROM b)) != (id IN (SELECT id FROM c)) ORDER BY id;
SELECT countIf(id IN (SELECT id FROM b)), sum(id NOT IN (SELECT id FROM b)) FROM users;
SELECT country, count() FROM users GROUP BY country HAVING count() IN (SELECT id FROM b) ORDER BY 1;
SELECT id FROM users ORDER BY id IN (SELECT id FROM b), id;
SELECT id FROM users WHERE id = (SELECT max(id) FROM b WHERE id < (SELECT max(id) FROM c));
SELECT (SELECT id, name FROM users WHERE id = 1) AS t, t.1, t.name;

SELECT * FROM (SELECT 1 x) JOIN (SELECT 1 x) USING x; -- { serverError ALIAS_REQUIRED }
SELECT * FROM (SELECT 1 x) l JOIN (SELECT 1 x) USING x; -- { serverError ALIAS_REQUIRED }
SELECT x FROM (SELECT 1 x) l JOIN (SELECT 1 x) USING x; -- { serverError ALIAS_REQUIRED }
SELECT y FROM (SELECT 1 x), (SELECT 2 y); -- { serverError ALIAS_REQUIRED }
SELECT x IN (SELECT 1,2) FROM b; -- { serverError NUMBER_OF_COLUMNS_DOESNT_MATCH }
SELECT * FROM (SELECT toInt64(1) k) l LEFT JOIN (SELECT toUInt64(1) k) r USING k; -- { serverError NO_COMMON_TYPE }
WITH (SELECT id FROM b) AS m SELECT id FROM c WHERE id IN m; -- { serverError INCORRECT_RESULT_OF_SCALAR_SUBQUERY }
SELECT (SELECT id FROM users); -- { serverError INCORRECT_RESULT_OF_SCALAR_SUBQUERY }
WITH t AS (SELECT o.id, u.name FROM users u JOIN orders o ON u.id = o.user_id) SELECT id, name FROM t ORDER BY 1; -- { serverError UNKNOWN_IDENTIFIER }
SELECT count() FROM users u JOIN (SELECT 'a' AS id) o USING id; -- { serverError NO_COMMON_TYPE }
SELECT id FROM users WHERE EXISTS (SELECT 1 FROM b WHERE b.id = users.id AND EXISTS (SELECT 1 FROM c WHERE c.id = b.id AND c.z > users.id)) ORDER BY id; -- { serverError NOT_IMPLEMENTED }
