-- Literals, operators, aliases, matchers and table functions.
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

SELECT toDate(0) + INTERVAL 1 day, toDate(0) + INTERVAL '2 hours', toDate(0)+INTERVAL '3' month, toDate(0) - INTERVAL x+1 week FROM a ORDER BY ALL;
SELECT CASE x WHEN 1 THEN 2 END, CASE WHEN x>1 THEN 1 ELSE 2 END, CASE WHEN x>1 THEN 1 END, arr[1], t.1, t.p, a.t.q, (t).1, arr.size0, n.null, tuple(x,1), array(1), tuple(1,2), (t).p, t.* FROM a ORDER BY ALL;
SELECT * FROM (SELECT 1, 1, id, id FROM b) ORDER BY ALL;
SELECT arrayJoin(arr), arrayJoin(arr)+1, arrayJoin([1,2]) FROM a ORDER BY ALL;
SELECT arrayJoin(groupArray(x)) FROM a ORDER BY ALL;
SELECT * EXCEPT x REPLACE (id+1 AS id) FROM b ORDER BY ALL;
SELECT * APPLY sum FROM b;
SELECT columns('^a'), b.* EXCEPT (id) FROM b ORDER BY ALL;
SELECT * FROM values((1,'a'),(300,'b')) ORDER BY ALL;
SELECT * FROM values('a UInt8, b String', (1,'a'));
SELECT * FROM values('a Decimal(9,2), b Date, c Nullable(Float32)', (1.1,'2020-01-01',0.1), (2,3,NULL)) ORDER BY ALL;
SELECT * FROM values(1,2) ORDER BY ALL;
SELECT * FROM values('a','b') ORDER BY ALL;
SELECT * FROM (values (1,2),(3,4)) t(a,b) ORDER BY ALL;
FROM b SELECT id ORDER BY ALL;
SELECT * FROM b PREWHERE id = 1;
SELECT dummy, *;
SELECT 1 AS x, b.x FROM b ORDER BY ALL;
SELECT x + 1 AS x, * FROM b ORDER BY ALL;
SELECT id AS x, x AS id FROM b ORDER BY ALL;
SELECT * REPLACE (id+10 AS id) FROM b WHERE id>11;
SELECT * FROM numbers(2,6,2) ORDER BY ALL;
select 1 as `select`, 2 as from, 3 as interval, interval + 1, 4 as end, end, 5 as left, 6 as key, 7 as `order`;
SELECT id+10 AS id FROM b WHERE id > 11;
SELECT id+10 AS id FROM b WHERE id > 1 SETTINGS prefer_column_name_to_alias=1;
SELECT 1 a, 2 b, 3,  FROM b;
SELECT round(1.234, 1+1), toDecimal64(1.5, 1+1);
SELECT * FROM view(SELECT 1);
SELECT generate_series FROM generate_series(1,5,2) ORDER BY ALL;
SELECT 1 BETWEEN 0 AND 2 BETWEEN 1 AND 1, 1 BETWEEN 0 AND 2 AND 0, 1 BETWEEN 0 + 0 AND 2 OR 0;
SELECT max((ts, status)).2 FROM orders;
SELECT currentDatabase(), timezone() != '', today() - yesterday(), now() - now(), toTypeName(now('Asia/Tokyo')), toTypeName(now64(6));
SELECT COUNT(*), Sum(id), MAX(id), toTypeName(AVG(id)), IfNull(max(age),0), COALESCE(NULL,1) FROM users;
SELECT "name" FROM "users" AS "u" WHERE "u"."id" = 1;
SELECT cityHash64(*) FROM b ORDER BY ALL;
select date, time, year, day, timestamp, values, table, index, order_, user, format from (select 1 date, 2 time, 3 year, 4 day, 5 timestamp, 6 values, 7 table, 8 index, 9 order_, 10 user, 11 as format);
SELECT ALL id FROM b ORDER BY ALL;
SELECT 1 AS k, * FROM (SELECT k);
SELECT arrayJoin(arrayJoin([[1,2],[3]])) ORDER BY ALL;
SELECT t.1 FROM (SELECT arrayJoin([(1,'a'),(2,'b')]) t) ORDER BY ALL;
SELECT n.number FROM numbers(2) n ORDER BY ALL;
SELECT * FROM values('a Nullable(String), b Array(Int8)', (NULL, [1]), ('x', [])) ORDER BY ALL;
SELECT * FROM VALUES((1, NULL), (2, 'a')) ORDER BY ALL;
SELECT * FROM system.one;
SELECT one.dummy FROM system.one;
SELECT 1 WHERE 0;
SELECT 1 WHERE NULL;
SELECT 1 WHERE 0.5;
SELECT 1 AS a WHERE a;
SELECT toTypeName(1 IN (1)), toTypeName(NULL = 1), toTypeName(NOT NULL), toTypeName(true AND true), toTypeName(true OR 1), toTypeName(NOT true), toTypeName(1 = 1), toTypeName(true IN (1));
SELECT current_date() = today(), CURRENT_TIMESTAMP > 0, currentUser();
SELECT [1,2][1], [[1]][1][1], (1,2).2, -[1][1], 'a' IN ['a'];
SELECT 1.e1, 1.5E+1, 0X1f, 1e-400, 0777, -9223372036854775808, -9223372036854775809;
SELECT a FROM (SELECT 1 a) b WHERE b.a IN (b.a);

SELECT * FROM (SELECT 1 x, 2 x); -- { serverError MULTIPLE_EXPRESSIONS_FOR_ALIAS }
SELECT {p:UInt8}; -- { serverError UNKNOWN_QUERY_PARAMETER }
SELECT 1 WHERE 'a'; -- { serverError ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER }
SELECT * FROM b final; -- { serverError ILLEGAL_FINAL }
SELECT * FROM (SELECT 1 x) PREWHERE x; -- { serverError ILLEGAL_PREWHERE }
SELECT * FROM one; -- { serverError UNKNOWN_TABLE }
SELECT y + 1 AS w, w + 1 AS y FROM b; -- { serverError UNKNOWN_IDENTIFIER }
SELECT row_number() FROM b; -- { serverError BAD_ARGUMENTS }
SELECT arrayJoin(1); -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT * FROM numbers(-1); -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT * FROM foo(1); -- { serverError UNKNOWN_FUNCTION }
SELECT a.id FROM b a, c a; -- { serverError MULTIPLE_EXPRESSIONS_FOR_ALIAS }
SELECT FROM b; -- { serverError SYNTAX_ERROR }
SELECT a.id.x FROM a; -- { serverError UNKNOWN_IDENTIFIER }
SELECT nme FROM users; -- { serverError UNKNOWN_IDENTIFIER }
SELECT u.nme FROM users u; -- { serverError UNKNOWN_IDENTIFIER }
SELECT q.name FROM users u; -- { serverError UNKNOWN_IDENTIFIER }
SELECT * FROM usrs; -- { serverError UNKNOWN_TABLE }
SELECT * FROM nodb.t; -- { serverError UNKNOWN_DATABASE }
SELECT summ(amount) FROM orders; -- { serverError UNKNOWN_FUNCTION }
SELECT toUInt8(1,2,3); -- { serverError NUMBER_OF_ARGUMENTS_DOESNT_MATCH }
SELECT name + 1 FROM users; -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT id FROM users WHERE id = 'x'; -- { serverError TYPE_MISMATCH }
SELECT cast(1 AS Foo); -- { serverError UNKNOWN_TYPE }
SELECT 1 SETTINGS nosuch=1; -- { serverError UNKNOWN_SETTING }
SELECT name AS NAME, Name FROM users; -- { serverError UNKNOWN_IDENTIFIER }
SELECT u.name FROM users AS u final; -- { serverError ILLEGAL_FINAL }
SELECT id FROM users WHERE name = "Ann"; -- { serverError UNKNOWN_IDENTIFIER }
SELECT toString(id) AS id FROM users WHERE id = 1; -- { serverError NO_COMMON_TYPE }
SELECT numbers.number FROM numbers(2); -- { serverError UNKNOWN_IDENTIFIER }
SELECT * FROM values('a Int8', 300); -- { serverError ARGUMENT_OUT_OF_BOUND }
SELECT 'a' 'b'; -- { serverError SYNTAX_ERROR }
SELECT 1 AS 'a'; -- { serverError SYNTAX_ERROR }
SELECT date '2024-01-01' + INTERVAL '1' day * 2; -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT 1 xor 0; -- { serverError SYNTAX_ERROR }
