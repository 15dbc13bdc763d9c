-- A state and its cancellation lie on different shards, and a merge comes between them.
CREATE TABLE visits_local (k Int8, v UInt8, sign Int8) ENGINE = CollapsingMergeTree(sign) ORDER BY k;
CREATE TABLE visits AS visits_local ENGINE = Distributed('test', 'default', 'visits_local', toUInt8(sign > 0));
INSERT INTO visits VALUES (1, 1, 1), (2, 1, 1), (3, 1, 1);
INSERT INTO visits VALUES (1, 1, -1), (1, 2, 1), (2, 1, -1), (2, 2, 1);
INSERT INTO visits VALUES (1, 2, -1), (4, 1, -1);
SELECT * FROM visits FINAL ORDER BY k;
OPTIMIZE TABLE visits_local FINAL;
SELECT * FROM visits FINAL ORDER BY k;
INSERT INTO visits VALUES (5, 1, 0); -- { serverError INCORRECT_DATA }
CREATE TABLE placed_local AS visits_local;
CREATE TABLE placed AS visits_local ENGINE = Distributed('test', 'default', 'placed_local', k);
INSERT INTO placed VALUES (1, 1, -1), (1, 2, 1), (2, 1, 1), (2, 1, -1), (3, 1, -1), (3, 2, -1), (4, 1, 1), (4, 2, 1), (5, 1, 1), (5, 2, 1), (5, 3, -1);
SELECT * FROM placed ORDER BY ALL;
INSERT INTO placed VALUES (4, 2, -1);
OPTIMIZE TABLE placed_local FINAL;
SELECT * FROM placed ORDER BY ALL;
SELECT * FROM placed FINAL ORDER BY ALL;
CREATE TABLE versions_local (k Int8, v UInt8, sign Int8, version UInt8) ENGINE = VersionedCollapsingMergeTree(sign, version) ORDER BY k;
CREATE TABLE versions AS versions_local ENGINE = Distributed('test', 'default', 'versions_local', rand());
INSERT INTO versions VALUES (1, 1, -1, 1), (2, 1, 1, 1), (3, 1, -1, 1), (4, 1, 1, 2), (4, 2, 1, 1);
INSERT INTO versions VALUES (1, 1, 1, 1), (2, 1, -1, 1), (2, 2, 1, 2), (4, 2, -1, 1);
SELECT * FROM versions FINAL ORDER BY ALL;
OPTIMIZE TABLE versions_local FINAL;
SELECT * FROM versions FINAL ORDER BY ALL;
