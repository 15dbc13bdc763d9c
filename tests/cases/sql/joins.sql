-- What names mean beside a join, and what USING merges.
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

SELECT x BETWEEN 1 AND 12, x NOT BETWEEN 1 AND 12, n IS NULL, n IS NOT NULL, s LIKE 'a', s NOT LIKE 'a', s NOT ILIKE 'a', s REGEXP 'a', s||s||s, x DIV 2, x MOD 2, x IN (1,2), x NOT IN (1), x IN [10], x GLOBAL IN (1), x <=> 1, x IS DISTINCT FROM 1, x IS NOT DISTINCT FROM 1, x>1 ? 1 : 2, x AND id AND 1, (x AND id) AND 1, NOT x, x IS true, x IS NOT false, n IS unknown FROM a ORDER BY ALL;
SELECT * FROM a JOIN b USING id;
SELECT *, id, a.id, b.id, a.x, b.x, x FROM a FULL JOIN b USING id ORDER BY id;
SELECT * EXCEPT t, id, a.id, b.id, a.x, b.x, x FROM a FULL JOIN b USING id ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT *, id, a.id, b.id FROM a LEFT JOIN b USING id ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT *, id, b.id, c.id FROM b RIGHT JOIN c USING id ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT b.*, c.* FROM b FULL JOIN c USING id ORDER BY ALL;
SELECT *, id, b.id, c.id, d.id FROM b FULL JOIN c USING id FULL JOIN c d USING id ORDER BY ALL;
SELECT * FROM b JOIN c ON b.id=c.id JOIN c d USING id ORDER BY ALL;
SELECT * FROM b JOIN c USING id JOIN c d ON d.id = c.id ORDER BY ALL;
SELECT * FROM b, b ORDER BY ALL;
SELECT b.id FROM b, b ORDER BY ALL;
SELECT * FROM b JOIN c ON id = z;
SELECT id FROM b JOIN c ON id = id ORDER BY ALL;
SELECT *, b.id, c.id FROM c ANTI LEFT JOIN b USING id;
SELECT * FROM b RIGHT ANTI JOIN c USING id;
SELECT * FROM b SEMI JOIN c USING id ORDER BY ALL;
SELECT * FROM b NATURAL JOIN c ORDER BY ALL;
SELECT * FROM b JOIN c USING (id AS z);
SELECT * FROM b LEFT JOIN c ON 1 ORDER BY ALL;
SELECT * FROM (SELECT b.id, c.id FROM b, c) ORDER BY ALL;
SELECT c.id, `c.id`, q.c.id FROM (SELECT b.id, c.id FROM b, c) q ORDER BY ALL;
SELECT * FROM b RIGHT JOIN c USING id PREWHERE age = 7 ORDER BY ALL;
SELECT * FROM b LEFT JOIN c USING id PREWHERE z = 100 ORDER BY ALL;
SELECT * FROM b JOIN c USING id JOIN a USING id;
SELECT * FROM b q JOIN b r ON q.id=r.id JOIN b w ON w.id=r.id ORDER BY ALL;
SELECT q.id + 1 AS id, r.id, q.id FROM b q JOIN b r ON q.id=r.id ORDER BY ALL;
SELECT id AS k FROM b JOIN c ON k = c.id ORDER BY ALL;
SELECT b.id + 1 AS id FROM b JOIN c USING id ORDER BY ALL;
SELECT c.id+0 AS z FROM b JOIN c ON z = b.id ORDER BY ALL;
SELECT * FROM b ASOF LEFT JOIN c ON b.id=c.id AND b.x<c.z ORDER BY ALL;
select * from b as from_ local inner join c using id ORDER BY ALL;
SELECT * FROM b LEFT ANY OUTER JOIN c USING id ORDER BY ALL;
SELECT * FROM b ALL INNER JOIN c USING id ORDER BY ALL;
SELECT * FROM b INNER ANY JOIN c USING id ORDER BY ALL;
SELECT * FROM b GLOBAL LEFT SEMI JOIN c USING id ORDER BY ALL;
SELECT * FROM c c1 JOIN c c2 USING (id) WHERE c1.z = c2.z ORDER BY ALL;
SELECT u.name, count() n, sum(o.amount) total FROM orders o JOIN users u ON u.id = o.user_id GROUP BY u.name ORDER BY total DESC;
SELECT u.name, count(o.id), sum(o.amount), max(o.ts) FROM users u LEFT JOIN orders o ON u.id = o.user_id GROUP BY u.name ORDER BY u.name;
SELECT u.name, count(o.id), sum(o.amount), max(o.ts) FROM users u LEFT JOIN orders o ON u.id = o.user_id GROUP BY u.name ORDER BY u.name SETTINGS join_use_nulls=1;
SELECT o.id, u.name, o2.id FROM orders o JOIN users u ON o.user_id=u.id LEFT JOIN orders o2 ON o2.user_id=u.id AND o2.id > o.id ORDER BY o.id, o2.id;
SELECT users.name, orders.* EXCEPT (ts, coupon) FROM users, orders WHERE users.id = orders.user_id ORDER BY orders.id;
SELECT dateDiff('day', signup, toDate(min(ts))) d, name FROM users u JOIN orders o ON o.user_id = u.id GROUP BY name, signup ORDER BY name;
SELECT u.id id, o.id FROM users u JOIN orders o ON id = o.user_id ORDER BY o.id;
SELECT 1 FROM users u JOIN orders o ON u.id = o.user_id OR u.age = o.qty;
SELECT u.id AS id, o.id AS oid FROM users u JOIN orders o ON u.id = o.user_id ORDER BY id, oid;
SELECT user_id AS id, name FROM orders JOIN users USING (id) ORDER BY ALL;
SELECT * FROM (SELECT * FROM users u JOIN orders o ON u.id = o.user_id) t ORDER BY t.`o.id`;
SELECT o.id FROM (SELECT * FROM users u JOIN orders o ON u.id = o.user_id) ORDER BY 1;
SELECT id FROM (SELECT u.id FROM users u JOIN orders o ON u.id = o.user_id) ORDER BY 1;
SELECT o.id FROM users u JOIN orders o ON u.id = o.user_id ORDER BY id, o.id;
SELECT count() FROM users u JOIN orders o ON u.id = user_id JOIN b ON b.id = u.id JOIN c ON c.id = b.id WHERE z > 1;
SELECT count() FROM users u JOIN b USING id LEFT JOIN c USING id RIGHT JOIN a USING id;
SELECT id, u.id, c.id FROM users u LEFT JOIN c USING id RIGHT JOIN a USING id ORDER BY id;
SELECT id, u.id, c.id FROM users u FULL JOIN c USING id FULL JOIN a USING id ORDER BY id SETTINGS join_use_nulls=1;
SELECT u.id, b.id FROM users u CROSS JOIN b WHERE u.id > b.id ORDER BY ALL;
SELECT u.id, b.id FROM users u LEFT JOIN b ON u.id = b.id ORDER BY ALL SETTINGS join_default_strictness='ANY';
SELECT u.id, b.id FROM users u LEFT SEMI JOIN b ON u.id = b.id ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT u.id, b.id FROM users u LEFT ANTI JOIN b ON u.id = b.id ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT u.country, u.tags, u.plan, b.id FROM users u RIGHT JOIN b ON u.id = b.id + 9 ORDER BY ALL SETTINGS join_use_nulls=1;
SELECT u.country, u.tags, u.plan, b.id FROM users u RIGHT JOIN b ON u.id = b.id + 9 ORDER BY ALL;
SELECT count() FROM users u JOIN orders o ON u.age IS NOT DISTINCT FROM o.qty;
SELECT count() FROM users u JOIN orders o ON (u.id, u.name) = (o.user_id, 'Ann');
SELECT count() FROM users u JOIN orders o ON u.id = o.user_id AND NULL;
SELECT * FROM values('a Int8', 1, 2) v JOIN b ON v.a = b.id;
SELECT users.* FROM users JOIN b USING id ORDER BY id;
SELECT * EXCEPT (id) FROM users u JOIN b USING id ORDER BY name;
SELECT * REPLACE (age + 1 AS age) FROM b JOIN c USING id ORDER BY id;

SELECT id FROM b JOIN c USING id JOIN c d ON d.id = c.id; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT count() FROM b, numbers(1); -- { serverError ALIAS_REQUIRED }
SELECT * FROM b JOIN c; -- { serverError SYNTAX_ERROR }
SELECT x FROM b JOIN c ON b.id=c.id JOIN a ON a.id=c.id; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT id FROM b ASOF JOIN c ON b.id = c.id; -- { serverError INVALID_JOIN_ON_EXPRESSION }
SELECT id FROM b ASOF JOIN c ON b.x < c.z; -- { serverError NOT_IMPLEMENTED }
SELECT * FROM b ASOF RIGHT JOIN c ON b.id=c.id AND b.x<c.z; -- { serverError NOT_IMPLEMENTED }
SELECT * FROM b ANY FULL JOIN c USING id; -- { serverError NOT_IMPLEMENTED }
SELECT * FROM b JOIN c ON sum(b.id) = 1; -- { serverError ILLEGAL_AGGREGATION }
SELECT * FROM b JOIN c ON b.id = c.id WHERE sum(x) > 1; -- { serverError ILLEGAL_AGGREGATION }
SELECT name, count() FROM users u JOIN orders o ON u.id=o.user_id GROUP BY u.id; -- { serverError NOT_AN_AGGREGATE }
SELECT id FROM users JOIN orders ON users.id = user_id JOIN b ON b.id = users.id; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT id FROM (SELECT o.id FROM users u JOIN orders o ON u.id = o.user_id) ORDER BY 1; -- { serverError UNKNOWN_IDENTIFIER }
SELECT t.id FROM (SELECT o.id FROM users u JOIN orders o ON u.id = o.user_id) t ORDER BY 1; -- { serverError UNKNOWN_IDENTIFIER }
SELECT t.id FROM (SELECT u.id, o.qty FROM users u JOIN orders o ON u.id = o.user_id JOIN b ON b.id = u.id) t ORDER BY 1; -- { serverError UNKNOWN_IDENTIFIER }
SELECT id FROM (SELECT u.id, o.qty FROM users u JOIN orders o ON u.id = o.user_id JOIN b ON b.id = u.id) t ORDER BY 1; -- { serverError UNKNOWN_IDENTIFIER }
SELECT u.id, o.qty FROM users u JOIN orders o ON u.id = o.user_id JOIN b ON b.id = u.id ORDER BY id; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT name, o.id FROM users u JOIN orders o ON u.id = user_id JOIN b ON b.id = u.id WHERE age > 1; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT count() FROM users u JOIN orders o ON id = user_id JOIN b ON b.id = u.id; -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT count() FROM users JOIN orders ON users.id = orders.user_id JOIN b USING (id); -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT count() FROM orders JOIN users ON users.id = orders.user_id JOIN b USING (id); -- { serverError AMBIGUOUS_IDENTIFIER }
SELECT u.id, b.id FROM users u LEFT JOIN b ON u.id = b.id SETTINGS join_default_strictness=''; -- { serverError EXPECTED_ALL_OR_ANY }
SELECT * FROM users u JOIN orders o ON u.name = o.id; -- { serverError NO_COMMON_TYPE }
SELECT count() FROM users u JOIN orders o USING (name); -- { serverError UNKNOWN_IDENTIFIER }
