-- What the release of format version 2 ran to make the folder beside this file. Never make it again.
CREATE DATABASE shop;
CREATE FUNCTION doubled AS x -> x * 2;
CREATE TABLE shop.orders_local (id UInt64, day Date, buyer UInt64, step Int16, total Decimal(18, 2), big Decimal(38, 4), wide Int128, price Float64, ratio Float32, paid Bool, at DateTime64(3, 'UTC') CODEC(NONE), token UUID, address IPv6, city LowCardinality(String), url String CODEC(ZSTD(3)), remark Nullable(String) CODEC(LZ4HC), score Nullable(Int32), tags Array(LowCardinality(String)), spot Tuple(Int8, String), extras Map(String, UInt8), unwanted UInt8) ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY id TTL day + INTERVAL 70 YEAR;
CREATE TABLE shop.orders AS shop.orders_local ENGINE = Distributed(main, shop, orders_local, cityHash64(id));
CREATE TABLE shop.cities_local (city String, buyers AggregateFunction(uniq, UInt64), middle AggregateFunction(quantile(0.5), Float64), n SimpleAggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER BY city;
CREATE TABLE shop.cities AS shop.cities_local ENGINE = Distributed(main, shop, cities_local, cityHash64(city));
CREATE MATERIALIZED VIEW shop.counting TO shop.cities_local AS SELECT city, uniqState(buyer) AS buyers, quantileState(0.5)(price) AS middle, count() AS n FROM shop.orders_local GROUP BY city;
INSERT INTO shop.orders SETTINGS insert_deduplication_token = 'first' SELECT number, if(number < 1800, '2024-02-29', '2025-01-01'), cityHash64(number % 9), -number % 300, number + 0.25, number % 3, -(number % 2), number % 8 / 4, (number % 5) / 3, number % 2, toDateTime64('2024-01-01 00:00:00.125', 3, 'UTC'), '61f0c404-5cb3-11e7-907b-a6006ad3dba0', '::1', ['Lima', 'Oslo'][1 + number % 2], concat('https://shop.example/', toString(number)), if(number % 3 = 0, NULL, 'né'), if(number % 7 = 0, NULL, number), ['a', toString(number % 3)], (-1, 'x'), map('k', number % 2), 1 FROM numbers(1810);
ALTER TABLE shop.orders_local RENAME COLUMN remark TO note, DROP COLUMN unwanted, ADD COLUMN label String DEFAULT concat(city, '!');
ALTER TABLE shop.orders RENAME COLUMN remark TO note, DROP COLUMN unwanted, ADD COLUMN label String DEFAULT concat(city, '!');
ALTER TABLE shop.orders_local DETACH PARTITION 202501;
CREATE TABLE stock_local (item UInt8, n UInt8) ENGINE = ReplacingMergeTree ORDER BY item SETTINGS non_replicated_deduplication_window = 10;
CREATE TABLE stock AS stock_local ENGINE = Distributed(main, default, stock_local, n);
INSERT INTO stock VALUES (1, 0), (2, 1), (3, 2);
INSERT INTO stock VALUES (1, 1), (2, 3), (1, 3), (2, 4);
OPTIMIZE TABLE stock FINAL;
INSERT INTO stock VALUES (3, 6);
