-- DISTINCT, ORDER BY and every kind of LIMIT.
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

SELECT TOP 1 * FROM b ORDER BY id;
SELECT id FROM b ORDER BY id OFFSET 1 ROWS FETCH FIRST 1 ROW ONLY;
SELECT id FROM b ORDER BY -1 LIMIT 1+0;
SELECT * REPLACE (-id AS id) FROM b ORDER BY id;
SELECT DISTINCT age FROM b ORDER BY id;
SELECT DISTINCT s FROM a ORDER BY id DESC;
SELECT id FROM a ORDER BY id LIMIT 1 BY x LIMIT 5;
SELECT x FROM a ORDER BY id LIMIT 1 BY 1;
SELECT x FROM a ORDER BY id LIMIT 1 BY ALL;
SELECT id FROM a ORDER BY id LIMIT 1, 1 BY x;
SELECT DISTINCT ON (x) id FROM a ORDER BY id;
SELECT x FROM a ORDER BY x DESC LIMIT 1 WITH TIES;
SELECT * FROM (SELECT * FROM numbers(1e1) LIMIT 2) ORDER BY ALL;
SELECT * FROM (SELECT number FROM system.numbers LIMIT 3) ORDER BY ALL;
SELECT id FROM b ORDER BY (x, id) DESC;
SELECT id FROM c ORDER BY id DESC NULLS FIRST LIMIT 1 OFFSET 1;
SELECT 1 IS NULL = 0, 1 IS NOT NULL + 1, 2=1<3, 0=1 IN (1,0), 1 IS DISTINCT FROM 1 = 0, 1 <=> 1 = 1, 1 IN (1) IS NULL, 1 = 1 BETWEEN 0 AND 1, NOT 1 BETWEEN 0 AND 2, NOT (1) = 2, not(0) + 1, 1 IN (1) + 1, 1 IN (1) = 1;
SELECT * FROM orders ORDER BY ts DESC LIMIT 1 BY user_id;
SELECT ts BETWEEN '2024-02-01' AND '2024-02-28 00:00:00', ts > toDate('2024-02-01') - INTERVAL 1 month FROM orders ORDER BY id;
SELECT DISTINCT country, plan FROM users ORDER BY country DESC, plan;
SELECT DISTINCT country FROM users ORDER BY length(country), country;
SELECT name FROM users ORDER BY age DESC NULLS FIRST, name LIMIT 2, 2;
SELECT name, age FROM users WHERE age > 26 OR name LIKE 'B%' ORDER BY name;
SELECT id FROM orders WHERE coupon NOT IN ('X') ORDER BY id;
SELECT id FROM orders WHERE coupon NOT IN ('X', NULL) ORDER BY id SETTINGS transform_null_in=1;
SELECT id FROM orders WHERE toDate(ts) IN ('2024-02-01', '2024-02-12') AND amount IN (5, 99.99) ORDER BY id;
SELECT t.1, t.2 FROM (SELECT (name, age) t FROM users) ORDER BY 1;
SELECT users.name FROM users u ORDER BY 1;
SELECT * FROM (SELECT id FROM users) AS t(k) ORDER BY k;
SELECT id FROM users WHERE has(tags, 'a') AND NOT empty(tags) ORDER BY id;
SELECT 1 AS a, a + 1 AS b, b + 1 AS c ORDER BY c;
SELECT id, name FROM users WHERE (id, name) > (2, 'A') ORDER BY id;
SELECT * FROM b ORDER BY id LIMIT 1 OFFSET 1 SETTINGS max_threads=1;
SELECT id FROM b ORDER BY x + 1 AS y, y;
SELECT toDate(ts) AS d FROM orders WHERE d >= '2024-02-01' ORDER BY ts;
SELECT id FROM users WHERE id IN (1, 2.0, 3.5, -1, 300000000000) ORDER BY id;
SELECT id FROM users WHERE age NOT IN (25) ORDER BY id;
SELECT name FROM users ORDER BY 1 DESC LIMIT 2 OFFSET 1;
SELECT name FROM users ORDER BY 'a', id;
SELECT name FROM users ORDER BY NULL, id;
SELECT name FROM users ORDER BY -id;
SELECT name FROM users ORDER BY id LIMIT 18446744073709551615 OFFSET 3;
SELECT name FROM users ORDER BY id OFFSET 3;
SELECT * FROM users ORDER BY tags, id;
SELECT country, name FROM users ORDER BY country, name LIMIT 1 OFFSET 1 BY country LIMIT 1;
SELECT DISTINCT country FROM users ORDER BY country LIMIT 1, 1;
SELECT DISTINCT 1, 1;
SELECT id FROM users WHERE arrayJoin(tags) = 'a' ORDER BY id;
SELECT number AS n FROM numbers(5) WHERE n % 2 ORDER BY n DESC;
SELECT 1 ORDER BY 1 LIMIT 1;
SELECT ts::Date, ts::Date + 1, amount::Float64 / 2, -amount::Int32, qty::String || 'x' FROM orders ORDER BY id;
SELECT extract(month FROM ts), extract(hour FROM ts), extract(week FROM ts), extract(quarter FROM ts), extract(epoch FROM ts), extract(dow FROM ts), extract(doy FROM ts) FROM orders ORDER BY id;
SELECT timestampdiff(hour, ts, toDateTime('2024-04-01')), timestamp_add(ts, INTERVAL 1 hour), dateAdd(month, 1, ts), date_trunc('month', ts), toStartOfInterval(ts, INTERVAL 15 minute) FROM orders ORDER BY id;
SELECT substr(name, 2), mid(name, 1, 1), position(name, 'n', 3), position(lower(name) || 'x', 'x'), position(id > 1 ? 'a' : 'b', 'a') FROM users ORDER BY id;
SELECT columns(id, name) FROM users ORDER BY id;
SELECT extract(dow FROM ts), extract(isodow FROM ts), position(id > 1 ? 'a' : 'b', 'a'), position('a' IN status) FROM orders ORDER BY id;

SELECT id FROM b ORDER BY 3; -- { serverError BAD_ARGUMENTS }
SELECT id FROM b LIMIT 1 WITH TIES; -- { serverError WITH_TIES_WITHOUT_ORDER_BY }
SELECT 2=1<3, 0=1 IN (1,0), 1 IS DISTINCT FROM 1 = 0, 1 <=> 1 = 1, -x::Int8, - t.1, NOT x IN (1), NOT x LIKE 'a', 1 IN (1) IS NULL, 1 = 1 BETWEEN 0 AND 1, NOT 1 BETWEEN 0 AND 2, 1 IS NULL = 0, 1 IS NOT NULL + 1, -2 * 3, 2 - -1, 1 + 2 * 3 % 4 FROM (SELECT 1 x, (1,2) t) WHERE 0; -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT id FROM users ORDER BY id LIMIT 'a'; -- { serverError INVALID_LIMIT_EXPRESSION }
SELECT id FROM users ORDER BY id LIMIT id; -- { serverError INVALID_LIMIT_EXPRESSION }
SELECT * EXCEPT (u.id) FROM users u ORDER BY name; -- { serverError SYNTAX_ERROR }
