-- States from every shard merge into the one-node value and type.
CREATE TABLE sales (id UInt32, shop String, day Date, price Decimal(9, 2), units Nullable(Int16)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE all_sales AS sales ENGINE = Distributed('test', 'default', 'sales', id);
INSERT INTO all_sales VALUES (1, 'north', '2024-01-01', 10.50, 2), (2, 'north', '2024-01-02', 3.25, NULL), (3, 'north', '2024-01-02', 7.00, -1), (4, 'north', '2024-01-05', 10.50, 2), (5, 'south of the river', '2024-01-01', 99.99, 7), (6, 'south of the river', '2024-01-04', 0.01, 4), (7, '', '2024-01-03', -5.00, NULL);

SELECT shop, count(), count(units), sum(price), sum(units), avg(price), min(day), max(units), argMin(id, price), argMax(day, id) FROM all_sales GROUP BY shop ORDER BY shop;
SELECT toTypeName(sum(price)), toTypeName(avg(price)), toTypeName(sum(units)), toTypeName(count(units)), toTypeName(median(day)) FROM all_sales;
SELECT median(units), quantileExact(0.9)(price), quantiles(0.25, 0.75)(id), varPop(id), STDDEV_SAMP(id), round(corr(id, units), 6), avgWeighted(units, id) FROM all_sales;
SELECT shop, arraySort(groupArray(units)), arraySort(groupUniqArray(price)), BIT_OR(id), groupBitAnd(id) FROM all_sales GROUP BY shop ORDER BY shop;
SELECT max((day, id)), min(shop), argMax((shop, price), id) FROM all_sales;
SELECT sum(shop) FROM all_sales; -- { serverError ILLEGAL_TYPE_OF_ARGUMENT }
SELECT quantile(1.5)(id) FROM all_sales; -- { serverError PARAMETER_OUT_OF_BOUND }
