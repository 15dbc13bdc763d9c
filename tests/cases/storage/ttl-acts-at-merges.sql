CREATE TABLE logs_local (id UInt8, day Date, at DateTime64(3, 'UTC'), level String, body String DEFAULT concat('was ', level) TTL day + INTERVAL 1 MONTH, n Nullable(UInt8) TTL toDateTime(at) + INTERVAL 1 HOUR) ENGINE = MergeTree ORDER BY id TTL day + INTERVAL 1 DAY DELETE WHERE level = 'debug';
CREATE TABLE logs AS logs_local ENGINE = Distributed('test', 'default', 'logs_local', id);
INSERT INTO logs VALUES (1, '2020-01-01', '2020-01-01 00:00:00', 'debug', 'a', 1), (2, '2020-01-01', '2099-01-01 00:00:00', 'error', 'b', 2), (3, '2099-01-01', '2020-01-01 00:00:00', 'debug', 'c', 3);
OPTIMIZE TABLE logs_local FINAL;
SELECT id, body, n FROM logs ORDER BY id;
CREATE TABLE brief (at DateTime('UTC')) ENGINE = MergeTree ORDER BY at TTL at;
INSERT INTO brief VALUES (0), (1), ('2099-01-01 00:00:00');
OPTIMIZE TABLE brief FINAL;
SELECT * FROM brief ORDER BY at;
