-- Integers of 128 and 256 bits and Decimal256 keep every digit as keys, in sums and in order.
CREATE TABLE transfers_local (id UInt32, account UInt128, amount UInt256, change Nullable(Int128), price Decimal256(4)) ENGINE = MergeTree ORDER BY (account, id);
CREATE TABLE transfers AS transfers_local ENGINE = Distributed('test', 'default', 'transfers_local', sipHash64(account));
INSERT INTO transfers VALUES (1, 340282366920938463463374607431768211455, 115792089237316195423570985008687907853269984665640564039457584007913129639935, -170141183460469231731687303715884105728, 12345678901234567890123456789012345678901234567890.1234), (2, 1, 2, NULL, -0.0001);
INSERT INTO transfers SELECT number + 3, bitShiftLeft(toUInt128(number % 3), 100), toUInt256(number) * toUInt256('1000000000000000000000000000000'), toInt128(number) - 4, number / 8 FROM numbers(9);
SELECT * FROM transfers ORDER BY change DESC, id;
SELECT id FROM transfers WHERE account = toUInt128('340282366920938463463374607431768211455');
SELECT id FROM transfers WHERE account = 1 OR amount > 6e30 OR price < 0 ORDER BY id;
SELECT account, count(), sum(amount), sum(change), sum(price), min(change), max(amount), uniqExact(price) FROM transfers GROUP BY account ORDER BY account;
SELECT sum(amount), sumIf(account, id > 1), sum(DISTINCT account), groupBitOr(amount), groupBitAnd(change), argMax(price, change), toTypeName(sum(price)) FROM transfers;
SELECT avg(change), avg(price), quantileExact(0.5)(amount), quantile(0.5)(change), median(price) FROM transfers WHERE id > 2;
SELECT sum(amount), sum(change), avg(amount), min(price) FROM transfers WHERE id > 99;
SELECT id, sum(amount) OVER (PARTITION BY account ORDER BY id), sum(price) OVER (ORDER BY id ROWS 1 PRECEDING) FROM transfers ORDER BY id;
SELECT a.id, b.id, b.amount FROM transfers AS a LEFT JOIN transfers AS b ON a.change = b.account ORDER BY a.id, b.id;
SELECT count() FROM transfers AS a JOIN transfers AS b ON a.account = b.account AND a.amount < b.amount;
SELECT a.id, b.id FROM transfers AS a JOIN transfers AS b ON a.id = b.change ORDER BY a.id;
SELECT id FROM transfers WHERE change IN (SELECT account FROM transfers) ORDER BY id;
SELECT DISTINCT account FROM transfers ORDER BY account DESC LIMIT 2;
SELECT CAST(100000000000000000000000001 AS UInt128), -100000000000000000000000001::Int256, toDecimal128(1, 30) + toDecimal256(1, 2);
