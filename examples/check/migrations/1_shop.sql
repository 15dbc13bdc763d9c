CREATE DATABASE shop ON CLUSTER '{cluster}';

CREATE TABLE shop.orders_local ON CLUSTER '{cluster}'
(
    customer UInt64,
    product UInt64,
    amount Decimal(12, 2),
    placed DateTime
)
ENGINE = ReplicatedMergeTree('/tables/{shard}/orders', '{replica}')
PARTITION BY toYYYYMM(placed)
ORDER BY (customer, placed);

CREATE TABLE shop.orders ON CLUSTER '{cluster}' AS shop.orders_local
ENGINE = Distributed('{cluster}', shop, orders_local, cityHash64(customer));

CREATE TABLE shop.customers_local ON CLUSTER '{cluster}' (id UInt64, name String)
ENGINE = ReplicatedMergeTree('/tables/{shard}/customers', '{replica}') ORDER BY id;

CREATE TABLE shop.customers ON CLUSTER '{cluster}' AS shop.customers_local
ENGINE = Distributed('{cluster}', shop, customers_local, cityHash64(id));

CREATE TABLE shop.products_local ON CLUSTER '{cluster}' (id UInt64, title String)
ENGINE = ReplicatedMergeTree('/tables/{shard}/products', '{replica}') ORDER BY id;

CREATE TABLE shop.products ON CLUSTER '{cluster}' AS shop.products_local
ENGINE = Distributed('{cluster}', shop, products_local, cityHash64(id));
