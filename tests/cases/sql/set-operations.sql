-- UNION, INTERSECT and EXCEPT.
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

SELECT * FROM (SELECT number%2 FROM numbers(5) INTERSECT SELECT number%2 FROM numbers(3)) ORDER BY ALL;
SELECT * FROM (SELECT number%2 FROM numbers(5) EXCEPT SELECT number%2 FROM numbers(1)) ORDER BY ALL;
SELECT number%2 FROM numbers(5) EXCEPT DISTINCT SELECT number%2 FROM numbers(1);
SELECT 1 UNION ALL SELECT 2 EXCEPT SELECT 1;
SELECT 1 UNION ALL SELECT 1 INTERSECT SELECT 2;
SELECT * FROM (SELECT 1 UNION ALL SELECT 1 UNION DISTINCT SELECT 2 UNION ALL SELECT 2) ORDER BY ALL;
SELECT NULL INTERSECT SELECT NULL;
SELECT * FROM (SELECT n, s FROM a INTERSECT SELECT n, s FROM a) ORDER BY ALL;
WITH t AS (SELECT 1 k) SELECT * FROM t UNION ALL SELECT * FROM t;
SELECT * FROM (WITH 1 AS k SELECT k UNION ALL SELECT k);
SELECT 1 UNION SELECT 1 SETTINGS union_default_mode='DISTINCT';
SELECT * FROM ((SELECT 1) UNION ALL (SELECT 2 UNION DISTINCT SELECT 2)) ORDER BY ALL;
SELECT 1 IN ((SELECT 1) UNION ALL (SELECT 2)), 1 IN (((SELECT 1)));
SELECT * FROM (SELECT country FROM users UNION DISTINCT SELECT status FROM orders) ORDER BY ALL;
SELECT * FROM (SELECT id FROM users EXCEPT SELECT user_id FROM orders) ORDER BY ALL;
SELECT * FROM (SELECT 'u' k, count() c FROM users UNION ALL SELECT 'o', count() FROM orders) ORDER BY ALL;
SELECT * FROM (SELECT id FROM users UNION ALL SELECT id FROM orders) ORDER BY id DESC LIMIT 3;
SELECT 1 WHERE 1 IN (SELECT 1 UNION ALL SELECT 2);
SELECT 1 WHERE EXISTS ((SELECT 1) UNION ALL (SELECT 2));
SELECT * FROM (SELECT id FROM b INTERSECT SELECT id FROM c INTERSECT DISTINCT SELECT id FROM users) ORDER BY ALL;
SELECT * FROM (SELECT country FROM users EXCEPT SELECT 'DE') ORDER BY ALL;
SELECT * FROM (SELECT id, 'x' FROM b UNION ALL SELECT 1.5, NULL) ORDER BY ALL;
SELECT * FROM (SELECT 1 a UNION ALL SELECT 2 b) WHERE a = 2;
SELECT id FROM (SELECT id FROM b UNION ALL SELECT id FROM c) GROUP BY id HAVING count() > 1 ORDER BY id;
SELECT DISTINCT * FROM (SELECT 1 UNION ALL SELECT 1);

SELECT 1 UNION ALL SELECT 1,2; -- { serverError UNION_ALL_RESULT_STRUCTURES_MISMATCH }
SELECT 1 UNION SELECT 2; -- { serverError EXPECTED_ALL_OR_DISTINCT }
