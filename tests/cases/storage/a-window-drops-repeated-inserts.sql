CREATE TABLE pay_local (a Int32, p Int32) ENGINE = MergeTree PARTITION BY p ORDER BY a SETTINGS non_replicated_deduplication_window = 20;
CREATE TABLE pay AS pay_local ENGINE = Distributed('test', 'default', 'pay_local', rand());
INSERT INTO pay VALUES (1, 1), (2, 1);
INSERT INTO pay VALUES (1, 1), (2, 1);
SELECT count() FROM pay;
INSERT INTO pay VALUES (2, 1), (1, 1);
INSERT INTO pay SETTINGS insert_deduplication_token = 'x' VALUES (1, 1), (2, 1);
INSERT INTO pay SETTINGS insert_deduplication_token = 'x' VALUES (9, 1);
SELECT count() FROM pay;
INSERT INTO pay SETTINGS deduplicate_insert = 'disable' VALUES (1, 1), (2, 1);
INSERT INTO pay SELECT 7, 7;
INSERT INTO pay SELECT 7, 7;
SELECT count() FROM pay;
TRUNCATE TABLE pay_local;
INSERT INTO pay VALUES (1, 1), (2, 1);
SELECT count() FROM pay;
CREATE TABLE short (a Int32) ENGINE = MergeTree ORDER BY a SETTINGS non_replicated_deduplication_window = 2;
INSERT INTO short VALUES (1);
INSERT INTO short VALUES (2);
INSERT INTO short VALUES (3);
INSERT INTO short VALUES (2);
INSERT INTO short VALUES (1);
SELECT a, count() FROM short GROUP BY a ORDER BY a;
CREATE TABLE frozen (a Int8) ENGINE = MergeTree ORDER BY a SETTINGS table_readonly = 1;
INSERT INTO frozen VALUES (1); -- { serverError TABLE_IS_PERMANENTLY_READ_ONLY }
TRUNCATE TABLE frozen; -- { serverError TABLE_IS_PERMANENTLY_READ_ONLY }
OPTIMIZE TABLE frozen; -- { serverError TABLE_IS_PERMANENTLY_READ_ONLY }
