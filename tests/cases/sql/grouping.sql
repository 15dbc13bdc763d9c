-- Keys, positions and aliases in GROUP BY and HAVING.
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

SELECT count(*), COUNT(DISTINCT x), sum(DISTINCT x), count(x) FILTER (WHERE x>10), count(*) FILTER (WHERE x>10), quantile(0.5)(x), count(DISTINCT x, id), sum(ALL x), count(1), countIf(DISTINCT x, x>1) FROM a;
SELECT arrayJoin(arr) e, count() FROM a WHERE e > 1 GROUP BY e ORDER BY ALL;
SELECT 1, 'a', count() FROM a WHERE 0 GROUP BY 1, 2;
SELECT id FROM b HAVING id>1;
SELECT sum(x) AS x FROM b HAVING x > 1;
SELECT x+1+sum(id), age FROM b GROUP BY ALL ORDER BY ALL;
SELECT toTypeName(sum(x)) FROM a;
SELECT count() FROM (SELECT rand() % 2 AS r FROM numbers(100) WHERE r = 0) WHERE r = 1;
SELECT x, id, count() FROM b GROUP BY (x, id) ORDER BY ALL;
SELECT sum(x) FROM b GROUP BY id ORDER BY sum(age) DESC;
SELECT x + id FROM b GROUP BY x + id ORDER BY ALL;
SELECT rand() = rand(), count() FROM numbers(5) GROUP BY 1;
SELECT toStartOfMonth(ts) m, status, count() FROM orders GROUP BY m, status ORDER BY m, status;
SELECT toStartOfMonth(ts), count() FROM orders GROUP BY toStartOfMonth(ts) HAVING count() > 1 ORDER BY 1;
SELECT toYear(toStartOfMonth(ts)), count() FROM orders GROUP BY toStartOfMonth(ts) ORDER BY ALL;
SELECT plan, count() FROM users WHERE plan IN ('pro') GROUP BY plan;
SELECT CASE WHEN age < 30 THEN 'young' WHEN age IS NULL THEN 'unknown' ELSE 'old' END g, count() FROM users GROUP BY g ORDER BY g;
SELECT CASE status WHEN 'paid' THEN 1 WHEN 'new' THEN 0 END k, count() FROM orders GROUP BY 1 ORDER BY 1;
SELECT if(coupon IS NULL, 'none', coupon) c, sumIf(amount, qty > 0) FROM orders GROUP BY c ORDER BY c;
SELECT count(DISTINCT user_id), count(DISTINCT status, user_id), median(qty), quantiles(0.25,0.75)(qty), argMax(status, ts) FROM orders;
SELECT sum(amount*qty), sum(amount)*2, max(amount)-min(amount), count()/2 FROM orders;
SELECT count() FROM users LIMIT 1 + 1;
SELECT 1 FROM users GROUP BY country HAVING count() > 1;
SELECT count() FROM users HAVING count() > 10;
SELECT 1 FROM users ORDER BY count();
SELECT country c FROM users GROUP BY c ORDER BY count() DESC, c;
SELECT count(*) AS count FROM users ORDER BY count;
SELECT count(DISTINCT *) FROM b;
SELECT sum(qty AS q), max(q) FROM orders;
SELECT extract(name, 'A(.)'), left(name,1), right(name,1), replace(name,'A','b'), any(name) FROM users GROUP BY name ORDER BY name;
SELECT id + 1 AS k, sum(x) FROM b GROUP BY k HAVING k > 2;
SELECT id + 1 AS id, sum(x) FROM b GROUP BY id HAVING id > 2;
SELECT id + 1 AS id, sum(x) FROM b GROUP BY b.id ORDER BY ALL;
SELECT max(x) AS x FROM b GROUP BY id ORDER BY x;
SELECT o.user_id AS user_id, count() FROM orders o JOIN users u ON u.id = o.user_id GROUP BY user_id ORDER BY user_id;
SELECT toDate(ts) AS ts, count() FROM orders GROUP BY ts ORDER BY ts;
SELECT sum(qty) AS qty, qty * 2 FROM orders;
SELECT sum(qty) qty, count() FROM orders GROUP BY status HAVING qty > 1 ORDER BY qty;
SELECT status, sum(amount) AS amount FROM orders GROUP BY status ORDER BY amount;
SELECT round(sum(amount) / count(), 2) AS avg FROM orders;
SELECT count() c, c / (SELECT count() FROM users) FROM orders;
SELECT count() FROM users u, orders o, b WHERE u.id = o.user_id AND b.id = u.id;
SELECT min(age), max(age), sum(age), avg(age), count(age), any(name), groupArray(id) FROM users WHERE 0;
SELECT 1, count() FROM users WHERE 0;
SELECT count() FROM users GROUP BY 'a';
SELECT count() FROM users WHERE 0 GROUP BY 'a';
SELECT count(), 1 + 1 AS k FROM users GROUP BY k;
SELECT count() FROM users GROUP BY ALL;
SELECT 'k', country, count() FROM users GROUP BY ALL ORDER BY ALL;
SELECT count(DISTINCT id % 2), uniq(id, name) FROM users;
SELECT arrayJoin(tags) t, count() FROM users GROUP BY t ORDER BY t;
SELECT count(arrayJoin(tags)) FROM users;
SELECT count() FROM numbers(3) a, numbers(3) b WHERE a.number < b.number;
SELECT count() FROM system.one a, system.one b;
SELECT 1 HAVING 0;
SELECT count() FROM users WHERE NOT id BETWEEN 1 AND 2 AND NOT name LIKE 'Z%';
SELECT count(*), count(* ), sum(*) FROM (SELECT 1);

SELECT id, sum(x) FROM b GROUP BY 2; -- { serverError ILLEGAL_AGGREGATION }
SELECT sum(x) AS x, avg(x) FROM b; -- { serverError ILLEGAL_AGGREGATION }
SELECT x FROM b GROUP BY x ORDER BY id; -- { serverError NOT_AN_AGGREGATE }
SELECT x FROM b GROUP BY (); -- { serverError NOT_AN_AGGREGATE }
SELECT sum(sum(x)) FROM b; -- { serverError ILLEGAL_AGGREGATION }
SELECT id + x FROM b GROUP BY x + id; -- { serverError NOT_AN_AGGREGATE }
SELECT sum(id) AS id FROM b WHERE id > 0; -- { serverError ILLEGAL_AGGREGATION }
SELECT sum(amount) FROM orders WHERE sum(amount) > 1; -- { serverError ILLEGAL_AGGREGATION }
SELECT count(u.*) FROM users u; -- { serverError NUMBER_OF_ARGUMENTS_DOESNT_MATCH }
