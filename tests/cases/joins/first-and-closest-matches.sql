-- ASOF takes the closest row in each direction; ANY INNER with a further condition keeps every left row that meets it.
CREATE TABLE l_local (k Int32, x Int32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE l AS l_local ENGINE = Distributed('test', 'default', 'l_local', x);
CREATE TABLE r_local (k Int32, y Int32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE r AS r_local ENGINE = Distributed('test', 'default', 'r_local', y);
INSERT INTO l VALUES (1, 1), (1, 5), (1, 7), (2, 3), (4, 4);
INSERT INTO r VALUES (1, 2), (1, 7), (1, 8), (2, 0), (3, 9);
SELECT x, y FROM l ASOF LEFT JOIN r ON l.k = r.k AND x < y ORDER BY x;
SELECT x, y FROM l ASOF LEFT JOIN r ON l.k = r.k AND x <= y ORDER BY x;
SELECT x, y FROM l ASOF JOIN r ON l.k = r.k AND x > y ORDER BY x;
SELECT x, y FROM l ASOF JOIN r ON l.k = r.k AND toDecimal128(x, 2) >= toDecimal128(y, 2) ORDER BY x;
SELECT x FROM l ANY INNER JOIN r ON l.k = r.k AND x < y ORDER BY x;
SELECT y FROM l SEMI RIGHT JOIN r ON l.k = r.k AND x < y ORDER BY y;
SELECT y FROM l ANTI RIGHT JOIN r ON l.k = r.k OR x = y - 1 ORDER BY y;
SELECT x, y FROM l FULL JOIN r ON l.k = r.k OR x = y ORDER BY x, y;
