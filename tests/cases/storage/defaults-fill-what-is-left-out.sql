-- A default may read any other column, and fills in for DEFAULT, for NULL and for a column that is not named.
CREATE TABLE t_local (c Int64 DEFAULT b * 10, b Int64 DEFAULT a + 1, a Int64, n Nullable(Int64) DEFAULT 7, m String MATERIALIZED toString(c), al Int64 ALIAS a * 2, raw String EPHEMERAL 'zz', len UInt8 DEFAULT length(raw)) ENGINE = MergeTree ORDER BY (m, a);
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', c);
INSERT INTO t (a) VALUES (1), (2);
INSERT INTO t VALUES (DEFAULT, 5, 3, NULL, DEFAULT), (NULL, NULL, 4, DEFAULT, 9), (1, DEFAULT, 5, 0, NULL);
INSERT INTO t (a, b) SELECT 10 + number, if(number = 1, NULL, number) FROM numbers(3);
INSERT INTO t (n) SELECT NULL;
SELECT *, m, al FROM t ORDER BY a;
INSERT INTO t (m) VALUES ('x'); -- { serverError ILLEGAL_COLUMN }
INSERT INTO t (al) VALUES (1); -- { serverError NO_SUCH_COLUMN_IN_TABLE }
CREATE TABLE e (raw String EPHEMERAL '', len UInt8 DEFAULT length(raw), r UInt64 DEFAULT rand64(), same UInt64 DEFAULT r) ENGINE = MergeTree ORDER BY len;
INSERT INTO e (raw) VALUES ('abc');
INSERT INTO e (raw) SELECT 'abcde';
SELECT len, r = same FROM e ORDER BY len;
DESCRIBE TABLE e;
