-- A window sees its whole partition, on whichever shards the rows lie.
CREATE TABLE sales (id UInt32, shop String, day Date, price Decimal(9, 2), units Nullable(Int16)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE all_sales AS sales ENGINE = Distributed('test', 'default', 'sales', id);
INSERT INTO all_sales VALUES (1, 'north', '2024-01-01', 10.50, 2), (2, 'north', '2024-01-02', 3.25, NULL), (3, 'north', '2024-01-02', 7.00, -1), (4, 'north', '2024-01-05', 10.50, 2), (5, 'south of the river', '2024-01-01', 99.99, 7), (6, 'south of the river', '2024-01-04', 0.01, 4), (7, '', '2024-01-03', -5.00, NULL);

SELECT id, row_number() OVER (PARTITION BY shop ORDER BY day, id), rank() OVER (ORDER BY price DESC), dense_rank() OVER (ORDER BY day), ntile(3) OVER (ORDER BY id) FROM all_sales ORDER BY id;
SELECT id, lag(price) OVER w, lead(units, 2, -9) OVER w, first_value(units) OVER w, nth_value(day, 2) OVER w FROM all_sales WINDOW w AS (PARTITION BY shop ORDER BY id) ORDER BY id;
SELECT id, sum(price) OVER (ORDER BY day), avg(units) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), count() OVER (ORDER BY day RANGE BETWEEN 1 PRECEDING AND CURRENT ROW), uniqExact(day) OVER (PARTITION BY shop) FROM all_sales ORDER BY id;
SELECT shop, sum(price), sum(sum(price)) OVER (ORDER BY shop), percent_rank() OVER (ORDER BY sum(price)) FROM all_sales GROUP BY shop ORDER BY shop;
SELECT count() OVER (ORDER BY day, id RANGE 1 PRECEDING) FROM all_sales; -- { serverError BAD_ARGUMENTS }
