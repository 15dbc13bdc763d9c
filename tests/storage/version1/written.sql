-- What the release of format version 1 ran to make the folder beside this file. Never make it again.
CREATE DATABASE shop;
CREATE TABLE shop.orders_local (id UInt64, customer String, total Decimal(18, 2), big Decimal(38, 4), day Date, at DateTime('UTC'), exact DateTime64(3, 'UTC'), old Date32, paid Bool, state Enum8('new' = 1, 'sent' = 2), code FixedString(2), token UUID, note Nullable(String), city LowCardinality(String), weight Float32, tags Array(String), spot Tuple(Int8, Float64), twice UInt64 MATERIALIZED id * 2) ENGINE = MergeTree ORDER BY id;
CREATE TABLE shop.orders AS shop.orders_local ENGINE = Distributed(main, shop, orders_local, cityHash64(customer));
INSERT INTO shop.orders SETTINGS insert_deduplication_token = 'first' SELECT number, concat('c', toString(number % 4)), number + 0.25, -number, toDate('2024-02-28') + number, 1700000000 + number, '2024-01-01 00:00:00.125', '1901-01-01', number % 2, 1 + number % 2, 'ab', '61f0c404-5cb3-11e7-907b-a6006ad3dba0', if(number % 3 = 0, NULL, 'né'), 'Lima', number / 2, ['a', toString(number)], (-1, 0.5) FROM numbers(6);
CREATE TABLE log_local (n Int32, name String DEFAULT toString(n)) ENGINE = Log;
CREATE TABLE log AS log_local ENGINE = Distributed(main, default, log_local, n);
INSERT INTO log_local (n) VALUES (3), (1);
INSERT INTO log_local (n) VALUES (2);
CREATE VIEW totals AS SELECT customer, sum(total) AS total FROM shop.orders GROUP BY customer;
