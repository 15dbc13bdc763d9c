ALTER TABLE shop.customers_local ON CLUSTER '{cluster}' ADD COLUMN country LowCardinality(String);
ALTER TABLE shop.customers ON CLUSTER '{cluster}' ADD COLUMN country LowCardinality(String);

CREATE TABLE shop.countries ON CLUSTER '{cluster}' (code String, name String)
ENGINE = MergeTree ORDER BY code;
