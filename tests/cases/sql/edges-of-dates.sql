-- Times near 1970, times written as numbers, and the default of a Date32 column.
CREATE TABLE t_local (k UInt8, at DateTime('America/New_York'), wide Date32, pair Tuple(Date32, UInt8)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE t AS t_local ENGINE = Distributed('test', 'default', 't_local', k);
INSERT INTO t (k, at) VALUES (1, 0), (2, 1704067200);
SELECT *, toDate(at), CAST(at AS Date), at - INTERVAL 100 YEAR, toDate(at) - INTERVAL 1 MONTH FROM t ORDER BY k;
SELECT defaultValueOfTypeName('Date32'), defaultValueOfTypeName('Nullable(Date32)');
SELECT x, toDateTimeOrNull(x), toDateTime64OrNull(x, 3), toDateTime64OrZero(x, 6, 'Asia/Tokyo') FROM (SELECT arrayJoin(['', '1234', '12345', '20240105', '12345.5', '1700000000', '1700000000123', '17000x']) AS x);
SELECT x, toString(parseDateTimeBestEffortOrNull(x) AS at) LIKE concat('%', y), at <= now() + 86400 AND at > now() - INTERVAL 368 DAY FROM values('x String, y String', ('Dec 31 23:00:00', '12-31 23:00:00'), ('Jan  5 10:30:00', '01-05 10:30:00'), ('5 Mar', '03-05 00:00:00'), ('10:30', '01-01 10:30:00'), ('12', '01-12 00:00:00'), ('05/02', '02-05 00:00:00'), ('32', ''), ('abc', ''));
SELECT groupConcat(',')(toDateTime(number)) FROM numbers(2) SETTINGS session_timezone = 'Asia/Tokyo';
SELECT groupArrayLast(3)(number), groupArrayLast(5)(number), groupArrayLast(20)(number) FROM numbers(10);
