CREATE TABLE orders_local (customer Int64, product Int64) ENGINE = MergeTree ORDER BY customer;
CREATE TABLE orders AS orders_local ENGINE = Distributed(shop, default, orders_local, customer);
CREATE TABLE customers_local (id Int64, name String) ENGINE = MergeTree ORDER BY id;
CREATE TABLE customers AS customers_local ENGINE = Distributed(shop, default, customers_local, id);
