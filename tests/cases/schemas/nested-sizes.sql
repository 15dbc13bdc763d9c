-- The arrays of a Nested column have one size in each row.
CREATE TABLE x_l (k UInt8, n Nested(a UInt8, b String), `m.a` Array(UInt8), `m.b` UInt8) ENGINE = MergeTree ORDER BY k;
CREATE TABLE x AS x_l ENGINE = Distributed(c, default, x_l, k);
INSERT INTO x (k, n.a, m.a) VALUES (1, [1, 2], [1]);
INSERT INTO x (k, n.a, n.b) VALUES (2, [1], ['a', 'b']); -- { serverError SIZES_OF_ARRAYS_DONT_MATCH }
INSERT INTO x (k, n.a, n.b) SELECT 3, [1], ['a', 'b']; -- { serverError SIZES_OF_ARRAYS_DONT_MATCH }
ALTER TABLE x_l UPDATE `n.a` = [7], `n.b` = ['z'] WHERE k = 1 SETTINGS mutations_sync = 2;
SELECT * FROM x;
