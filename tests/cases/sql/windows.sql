-- Window functions, named windows and QUALIFY.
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

SELECT sum(x) OVER (), sum(x) OVER (PARTITION BY s ORDER BY id DESC ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), row_number() OVER w, sum(x) OVER (ORDER BY id NULLS FIRST RANGE UNBOUNDED PRECEDING), sum(x) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING), lag(x,1,0) OVER (ORDER BY id) FROM a WINDOW w AS (ORDER BY id) ORDER BY ALL;
SELECT x+1 AS y, y*2, (x+2 AS z)*2, z, sum(y) OVER () FROM a ORDER BY ALL;
SELECT age, sum(x) OVER () FROM b GROUP BY age, x WITH TOTALS ORDER BY ALL;
SELECT sum(sum(x)) OVER () FROM b;
SELECT x FROM b QUALIFY row_number() OVER (ORDER BY x) > 1;
SELECT name, sum(amount) s, rank() OVER (ORDER BY s DESC) FROM orders o JOIN users u ON o.user_id=u.id GROUP BY name ORDER BY name;
SELECT name, sum(amount) / sum(sum(amount)) OVER () FROM orders o JOIN users u ON o.user_id=u.id GROUP BY name ORDER BY name;
SELECT id, sum(amount) OVER (PARTITION BY user_id ORDER BY ts), lagInFrame(ts) OVER (PARTITION BY user_id ORDER BY ts ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders ORDER BY id;
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY ts DESC) rn FROM orders) WHERE rn = 1 ORDER BY id;
SELECT id, count() OVER (ORDER BY id RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM users ORDER BY id;
SELECT id, first_value(age) OVER w, last_value(age) RESPECT NULLS OVER w, ntile(2) OVER (ORDER BY id) FROM users WINDOW w AS (ORDER BY id) ORDER BY id;
SELECT id FROM users ORDER BY row_number() OVER (ORDER BY id DESC);
SELECT id, count() OVER w2 FROM users WINDOW w AS (PARTITION BY country), w2 AS (w ORDER BY id) ORDER BY id;
SELECT name, count() OVER (PARTITION BY country), count() OVER (PARTITION BY plan), max(id) OVER () - id FROM users ORDER BY name;
SELECT country, count(), sum(count()) OVER (ORDER BY country) FROM users GROUP BY country ORDER BY country;
SELECT DISTINCT country, count() OVER (PARTITION BY country) FROM users ORDER BY 1;
SELECT id, lead(name) OVER (ORDER BY id), lag(age, 2) OVER (ORDER BY id), lag(id, 1, -1) OVER (ORDER BY id) FROM users ORDER BY id;
SELECT id, uniqExact(country) OVER (ORDER BY id), count(DISTINCT country) OVER (ORDER BY id), groupArray(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) FROM users ORDER BY id;
SELECT id, row_number() OVER (ORDER BY 1) > 0 FROM users ORDER BY id;
SELECT id FROM users QUALIFY rank() OVER (PARTITION BY country ORDER BY id) = 1 ORDER BY id;
SELECT id, row_number() OVER (ORDER BY id) rn FROM users QUALIFY rn < 3 ORDER BY id;

SELECT x FROM b WHERE row_number() OVER () > 1; -- { serverError ILLEGAL_AGGREGATION }
SELECT abs(x) OVER () FROM b; -- { serverError UNKNOWN_AGGREGATE_FUNCTION }
SELECT count() OVER nosuch FROM users; -- { serverError BAD_ARGUMENTS }
SELECT id, row_number() OVER (ORDER BY id) rn FROM users WHERE rn < 3; -- { serverError ILLEGAL_AGGREGATION }
