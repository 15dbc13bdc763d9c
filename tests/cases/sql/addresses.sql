-- IP addresses as sorting keys, sharding keys and the keys of joins and groups.
CREATE TABLE hits_local (id UInt32, v4 IPv4, v6 Nullable(IPv6)) ENGINE = MergeTree ORDER BY (v4, id);
CREATE TABLE hits AS hits_local ENGINE = Distributed('test', 'default', 'hits_local', cityHash64(v4));
INSERT INTO hits VALUES (1, '10.0.0.2', '2001:db8::1'), (2, '9.255.0.1', NULL), (3, '10.0.0.2', '10.0.0.2'), (4, 167772161, '::');
INSERT INTO hits SELECT number + 5, toIPv4(toUInt32(3232235520 + number % 3)), concat('ff::', toString(number % 2)) FROM numbers(6);
SELECT * FROM hits ORDER BY v4, v6, id;
SELECT id FROM hits WHERE v4 = '10.0.0.2' ORDER BY id;
SELECT id FROM hits WHERE v4 BETWEEN '10.0.0.0' AND '10.255.255.255' OR v6 IN ('ff::1') ORDER BY id;
SELECT IPv4CIDRToRange(v4, 8).1 AS network, count(), uniqExact(v6), min(v4), max(v6) FROM hits GROUP BY network ORDER BY network;
SELECT v6, count() FROM hits GROUP BY v6 ORDER BY v6 DESC;
SELECT a.id, b.id, b.v4 FROM hits AS a LEFT JOIN hits AS b ON toIPv6(a.v4) = b.v6 WHERE a.id < 4 ORDER BY a.id;
SELECT count() FROM hits AS a JOIN hits AS b USING v4;
SELECT id FROM hits WHERE isIPAddressInRange(toString(v4), '192.168.0.0/31') ORDER BY id;
SELECT toIPv4('10.0.0'); -- { serverError CANNOT_PARSE_IPV4 }
