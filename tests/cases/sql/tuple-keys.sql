-- Inside a tuple that is a join's key NULL matches NULL; in any other comparison it does not.
CREATE TABLE a_local (id Int64, x Int32, s String, arr Array(UInt8), t Tuple(p UInt8, q String), n Nullable(Int32)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE a AS a_local ENGINE = Distributed(test, default, a_local, id);
INSERT INTO a VALUES (1,10,'a',[1,2],(1,'q'),NULL), (2,20,'b',[],(2,'r'),5), (5,20,'b',[3],(2,'r'),11);

SELECT l.id, r.id FROM a l JOIN a r ON (l.x, l.n) = (r.x, r.n) ORDER BY ALL;
SELECT l.id, r.id FROM a l LEFT JOIN a r ON (r.x, r.n) = (l.x, l.n) AND l.id < 5 ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON (l.x, l.n) = (r.x, r.n) OR l.id = r.id + 3 ORDER BY ALL;
SELECT count() FROM (SELECT (x, n) p FROM a) l JOIN (SELECT (x, n) p FROM a) r USING p;
SELECT l.id, r.id FROM a l JOIN a r ON l.id = r.id AND NOT ((l.x, l.n) = (r.x, r.n)) ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON l.id = r.id AND (l.x, l.n) = (l.x, l.n) ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON l.id = r.id AND ((l.x, l.n) = (r.x, r.n) OR l.id > r.id) ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON equals((l.x, l.n), (r.x, r.n)) ORDER BY ALL;
SELECT l.id, r.id FROM a l, a r WHERE (l.x, l.n) = (r.x, r.n) ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON (l.x, l.n) = (r.x, r.n) OR l.id > r.id + 100 ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON ((l.x, l.n) = (r.x, r.n) AND l.id > 0) OR l.id = r.id + 3 ORDER BY ALL;
SELECT l.id, r.id FROM a l JOIN a r ON ((l.x, l.n) = (r.x, r.n) OR l.id = r.id + 3) AND l.id > 0 ORDER BY ALL;
