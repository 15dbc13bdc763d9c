-- -If, DISTINCT and -OrNull, and what is left when they select no row.
CREATE TABLE sales (id UInt32, shop String, day Date, price Decimal(9, 2), units Nullable(Int16)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE all_sales AS sales ENGINE = Distributed('test', 'default', 'sales', id);
INSERT INTO all_sales VALUES (1, 'north', '2024-01-01', 10.50, 2), (2, 'north', '2024-01-02', 3.25, NULL), (3, 'north', '2024-01-02', 7.00, -1), (4, 'north', '2024-01-05', 10.50, 2), (5, 'south of the river', '2024-01-01', 99.99, 7), (6, 'south of the river', '2024-01-04', 0.01, 4), (7, '', '2024-01-03', -5.00, NULL);

SELECT shop, countIf(units > 0), sumIf(price, units > 0), minIf(day, id > 5), maxOrNullIf(id, id > 5), avgIf(id, id > 5) FROM all_sales GROUP BY shop ORDER BY shop;
SELECT count(DISTINCT price), count(DISTINCT shop, units), sum(DISTINCT units), avg(DISTINCT units), uniq(shop), uniqExactIf(day, price > 5) FROM all_sales;
SELECT count(), sum(price), sum(units), avg(id), min(shop), max(day), sumOrNull(id), groupArray(id), median(id), uniqExact(units) FROM all_sales WHERE id > 7;
SELECT shop, count() FROM all_sales WHERE id > 7 GROUP BY shop;
SELECT sum(NULL), count(NULL), countIf(NULL) FROM all_sales;
