-- Ten reports over tpchgen-cli's tables. Each is named by the comment above it.

-- shipping by priority
SELECT o_orderpriority, l_shipmode, count() AS lines, sum(l_quantity) AS units
FROM lineitem JOIN orders ON l_orderkey = o_orderkey
WHERE l_shipdate >= '1996-01-01' AND l_shipdate < '1997-01-01'
GROUP BY o_orderpriority, l_shipmode
ORDER BY o_orderpriority, l_shipmode;

-- best customers
SELECT c_name, n_name, count() AS orders_placed, sum(o_totalprice) AS spent
FROM orders JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey
WHERE o_orderstatus = 'F'
GROUP BY c_name, n_name
ORDER BY spent DESC, c_name
LIMIT 20;

-- revenue by region and year
SELECT r_name, toYear(o_orderdate) AS year, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem
JOIN orders ON l_orderkey = o_orderkey
JOIN customer ON o_custkey = c_custkey
JOIN nation ON c_nationkey = n_nationkey
JOIN region ON n_regionkey = r_regionkey
GROUP BY r_name, year
ORDER BY r_name, year;

-- imports of one region
SELECT buyer.n_name AS importer, count() AS lines, sum(l_extendedprice) AS value
FROM lineitem, orders, customer, supplier, nation AS buyer, nation AS seller
WHERE l_orderkey = o_orderkey AND o_custkey = c_custkey AND l_suppkey = s_suppkey
    AND c_nationkey = buyer.n_nationkey AND s_nationkey = seller.n_nationkey
    AND buyer.n_regionkey = 3 AND seller.n_regionkey != 3 AND o_orderdate >= '1997-07-01'
GROUP BY importer
ORDER BY importer;

-- margin by brand
SELECT p_brand, sum(l_extendedprice - ps_supplycost * l_quantity) AS margin
FROM lineitem
JOIN part ON l_partkey = p_partkey
JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
WHERE p_type LIKE '%COPPER' AND p_size <= 10
GROUP BY p_brand
ORDER BY p_brand;

-- lapsed customers
SELECT c_mktsegment, count() AS customers, sum(c_acctbal) AS balance
FROM customer
WHERE c_custkey NOT IN (SELECT o_custkey FROM orders WHERE o_orderdate >= '1997-01-01')
GROUP BY c_mktsegment
ORDER BY c_mktsegment;

-- orders with a return
SELECT toStartOfQuarter(o_orderdate) AS quarter, count() AS orders_placed, max(o_totalprice) AS largest
FROM orders
WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem WHERE l_returnflag = 'R' AND l_quantity > 30)
GROUP BY quarter
ORDER BY quarter;

-- basket sizes
SELECT lines, count() AS baskets, sum(o_totalprice) AS value
FROM orders
JOIN (SELECT l_orderkey, count() AS lines FROM lineitem GROUP BY l_orderkey) AS basket
    ON o_orderkey = basket.l_orderkey
GROUP BY lines
ORDER BY lines;

-- top suppliers of each nation
SELECT n_name, s_name, sold
FROM (
    SELECT n_name, s_name, sold, row_number() OVER (PARTITION BY n_name ORDER BY sold DESC, s_name) AS place
    FROM (SELECT l_suppkey, sum(l_extendedprice) AS sold FROM lineitem GROUP BY l_suppkey) AS sales
    JOIN supplier ON sales.l_suppkey = s_suppkey
    JOIN nation ON s_nationkey = n_nationkey
) AS ranked
WHERE place <= 2
ORDER BY n_name, place;

-- stock with no recent sale
SELECT p_mfgr, count() AS offers, countIf(recent.units = 0) AS unsold, sum(ps_availqty) AS in_stock
FROM partsupp
JOIN part ON ps_partkey = p_partkey
LEFT JOIN (
    SELECT l_partkey, l_suppkey, sum(l_quantity) AS units
    FROM lineitem WHERE l_shipdate >= '1998-06-01' GROUP BY l_partkey, l_suppkey
) AS recent ON ps_partkey = recent.l_partkey AND ps_suppkey = recent.l_suppkey
GROUP BY p_mfgr
ORDER BY p_mfgr;
