-- Definitions as they stand in schemas and migrations. Most of them cannot run here.
CREATE DATABASE IF NOT EXISTS shop ON CLUSTER '{cluster}' ENGINE = Replicated('/db/shop', '{shard}', '{replica}') COMMENT 'sales';
CREATE TABLE shop.events_local UUID '3f6b1c0e-6f0a-4c55-9a55-0d3c1a2b4c5d' ON CLUSTER main
(
    `at` DateTime64(3, 'UTC') CODEC(Delta(8), ZSTD(1)),
    `day` Date MATERIALIZED toDate(at),
    `user` UInt64 COMMENT 'who; not a session' CODEC(T64, LZ4),
    `kind` Enum8('view' = 1, 'buy' = -2) DEFAULT 'view',
    `tags` Map(LowCardinality(String), String),
    `items` Nested(sku String, price Decimal(9, 2)),
    `geo.city` LowCardinality(Nullable(String)) TTL day + toIntervalMonth(1),
    `ip` IPv6,
    `payload` JSON(max_dynamic_paths = 10, a.b UInt32, SKIP x),
    `point` Tuple(x Float64, `y z` Float64),
    `raw` String EPHEMERAL,
    `hour` UInt8 ALIAS toHour(at),
    `size` UInt32 STATISTICS(tdigest) SETTINGS (min_compress_block_size = 1024),
    `index` UInt8,
    INDEX by_user user TYPE bloom_filter(0.01) GRANULARITY 4,
    INDEX by_keys mapKeys(tags) TYPE bloom_filter GRANULARITY 1,
    PROJECTION per_day (SELECT day, count() GROUP BY day),
    CONSTRAINT known CHECK user > 0
)
ENGINE = ReplicatedReplacingMergeTree('/tables/{shard}/{database}/{table}', '{replica}', at)
PARTITION BY toYYYYMM(day)
PRIMARY KEY (day, intHash32(user))
ORDER BY (day, intHash32(user), at DESC)
SAMPLE BY intHash32(user)
TTL day + INTERVAL 1 YEAR DELETE WHERE kind = 'view', day + toIntervalWeek(1) TO VOLUME 'cold', day + INTERVAL 2 YEAR GROUP BY day SET size = max(size)
SETTINGS index_granularity = 8192, storage_policy = 'tiered'
COMMENT 'every event';
CREATE TABLE shop.events ON CLUSTER '{cluster}' AS shop.events_local ENGINE = Distributed('{cluster}', shop, events_local, cityHash64(user), 'default') SETTINGS fsync_after_insert = 0;
CREATE TABLE shop.totals (day Date, users AggregateFunction(uniq, UInt64), spent SimpleAggregateFunction(sum, Decimal(38, 2)), p AggregateFunction(quantiles(0.5, 0.9), Float32)) ENGINE = AggregatingMergeTree() ORDER BY day;
CREATE TABLE users_local (id BIGINT UNSIGNED NOT NULL PRIMARY KEY, name VARCHAR(80) NULL, score DOUBLE PRECISION DEFAULT 0.5, born DATE,);
CREATE OR REPLACE TABLE users ENGINE = Distributed(main, currentDatabase(), users_local, id) AS users_local;
CREATE TABLE queue (message String) ENGINE = Kafka SETTINGS kafka_broker_list = 'broker:9092', kafka_topic_list = 'a,b', kafka_format = 'JSONAsString';
CREATE TABLE buffered AS users_local ENGINE = Buffer(default, users_local, 16, 10, 100, 10000, 1000000, 10000000, 100000000);
CREATE TABLE lookup (id UInt64, v String) ENGINE = Join(ANY, LEFT, id);
CREATE TABLE counted AS numbers(10);
CREATE TABLE cloned CLONE AS users_local;
CREATE TABLE summary ENGINE = SummingMergeTree((n)) ORDER BY id EMPTY AS SELECT id, count() AS n FROM users GROUP BY id;
CREATE TEMPORARY TABLE scratch (x UInt8);
ATTACH TABLE attached (x UInt8) ENGINE = Log;
CREATE MATERIALIZED VIEW shop.to_totals ON CLUSTER main TO shop.totals (`day` Date, `users` AggregateFunction(uniq, UInt64)) DEFINER = default SQL SECURITY DEFINER AS SELECT day, uniqState(user) AS users FROM shop.events_local GROUP BY day;
CREATE MATERIALIZED VIEW IF NOT EXISTS per_user ENGINE = SummingMergeTree PARTITION BY (CAST(user AS UInt8)) ORDER BY (user) POPULATE AS (SELECT user, count() AS n FROM shop.events_local GROUP BY user);
CREATE MATERIALIZED VIEW refreshed REFRESH EVERY 1 HOUR OFFSET 5 MINUTE APPEND TO shop.totals AS WITH 1 AS one SELECT today() AS day;
CREATE OR REPLACE VIEW named (`id` UInt64, `name` Nullable(String)) SQL SECURITY INVOKER AS SELECT id, name FROM users WHERE name != '' COMMENT 'with a name';
CREATE VIEW renamed (a, b) AS SELECT id, name FROM users;
CREATE VIEW by_id AS SELECT * FROM users WHERE id = {id:UInt64};
CREATE DICTIONARY shop.names (`id` UInt64, `name` String DEFAULT '' INJECTIVE, parent UInt64 HIERARCHICAL) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 'users' DB 'default')) LIFETIME(MIN 0 MAX 300) LAYOUT(HASHED());
CREATE FUNCTION twice AS (x) -> x * 2;
CREATE INDEX by_name ON users_local (name) TYPE set(0);
ALTER TABLE users_local ON CLUSTER main ADD COLUMN IF NOT EXISTS city LowCardinality(String) DEFAULT '' CODEC(ZSTD) AFTER name, ADD INDEX i city TYPE set(10) GRANULARITY 2, DROP COLUMN IF EXISTS born;
ALTER TABLE users_local (MODIFY COLUMN score Float32 FIRST), (RENAME COLUMN city TO town), (COMMENT COLUMN id 'key');
ALTER TABLE users_local ALTER COLUMN score TYPE Float64;
ALTER TABLE users_local MODIFY COLUMN score REMOVE DEFAULT;
ALTER TABLE users_local MODIFY SETTING max_parts_in_total = 100, parts_to_throw_insert = 50;
ALTER TABLE users_local UPDATE score = 1, name = 'x' WHERE id IN (SELECT 1) SETTINGS mutations_sync = 2;
ALTER TABLE shop.events_local MODIFY TTL day + INTERVAL 1 DAY, day + INTERVAL 2 DAY TO DISK 'cold';
ALTER TABLE shop.events_local DROP PARTITION 202401;
ALTER TABLE shop.to_totals MODIFY QUERY SELECT day, uniqState(user) AS users FROM shop.events_local GROUP BY ALL;
RENAME TABLE queue TO old_queue, lookup TO shop.lookup ON CLUSTER main;
EXCHANGE TABLES old_queue AND scratch;
DROP TABLE IF EXISTS scratch, counted ON CLUSTER main SYNC;
DROP DICTIONARY IF EXISTS nothing NO DELAY;
TRUNCATE TABLE IF EXISTS users_local ON CLUSTER main;
OPTIMIZE TABLE users_local FINAL DEDUPLICATE BY id;
SYSTEM SYNC REPLICA shop.events_local;
SYSTEM RELOAD DICTIONARIES;
DELETE FROM users_local WHERE id = 1;
GRANT SELECT ON shop.* TO analyst;
