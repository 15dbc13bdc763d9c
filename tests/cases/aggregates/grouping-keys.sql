-- Keys of every shape, in memory and spilled.
CREATE TABLE sales (id UInt32, shop String, day Date, price Decimal(9, 2), units Nullable(Int16)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE all_sales AS sales ENGINE = Distributed('test', 'default', 'sales', id);
INSERT INTO all_sales VALUES (1, 'north', '2024-01-01', 10.50, 2), (2, 'north', '2024-01-02', 3.25, NULL), (3, 'north', '2024-01-02', 7.00, -1), (4, 'north', '2024-01-05', 10.50, 2), (5, 'south of the river', '2024-01-01', 99.99, 7), (6, 'south of the river', '2024-01-04', 0.01, 4), (7, '', '2024-01-03', -5.00, NULL);

SELECT units, count() FROM all_sales GROUP BY units ORDER BY units;
SELECT (shop, units) AS key, sum(price) FROM all_sales GROUP BY key ORDER BY min(id);
SELECT range(id % 3) AS key, count() FROM all_sales GROUP BY key ORDER BY key;
SELECT toFloat64(price) * 0 AS zero, count() FROM all_sales GROUP BY zero ORDER BY count();
SELECT shop, day, count() FROM all_sales GROUP BY shop, day WITH ROLLUP ORDER BY shop, day, count();
SELECT shop, id FROM all_sales ORDER BY price DESC, id LIMIT 1 BY shop;
SELECT price FROM all_sales ORDER BY price DESC LIMIT 2 WITH TIES;
SET max_bytes_before_external_group_by = 1;
SELECT day, uniqExact(shop), sum(price), argMax(shop, id), median(id) FROM all_sales GROUP BY day ORDER BY day;
SELECT DISTINCT shop, units FROM all_sales ORDER BY shop DESC, units;
