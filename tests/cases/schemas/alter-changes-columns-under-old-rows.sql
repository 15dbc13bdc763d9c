-- Old rows show a new column's present default, a dropped column's values never return, and types convert.
CREATE TABLE pets_local (id UInt32, name String, legs String, age Nullable(UInt8), toys Nested(kind String)) ENGINE = MergeTree ORDER BY id;
CREATE TABLE pets AS pets_local ENGINE = Distributed('test', 'default', 'pets_local', id);
INSERT INTO pets VALUES (1, 'ada', '4', 3, ['ball']), (2, 'bo', '2', NULL, []), (3, 'cy', '0', 7, ['rope', 'bone']);
ALTER TABLE pets_local ADD COLUMN tag String DEFAULT concat(name, '!') AFTER id, ADD COLUMN size UInt8 MATERIALIZED length(name) FIRST;
ALTER TABLE pets ADD COLUMN IF NOT EXISTS tag String DEFAULT concat(name, '!') AFTER id, ADD COLUMN IF NOT EXISTS size UInt8 MATERIALIZED length(name) FIRST;
SELECT *, size FROM pets ORDER BY id;
ALTER TABLE pets_local MODIFY COLUMN tag DEFAULT upper(name);
SELECT tag FROM pets ORDER BY id;
ALTER TABLE pets_local MATERIALIZE COLUMN tag SETTINGS mutations_sync = 2;
ALTER TABLE pets_local MODIFY COLUMN tag REMOVE DEFAULT;
SELECT tag FROM pets ORDER BY id;
ALTER TABLE pets_local DROP COLUMN tag;
ALTER TABLE pets_local ADD COLUMN tag String;
SELECT id, tag FROM pets ORDER BY id;
ALTER TABLE pets_local MODIFY COLUMN legs UInt8, MODIFY COLUMN age UInt8 DEFAULT 99;
ALTER TABLE pets MODIFY COLUMN legs UInt8, MODIFY COLUMN age UInt8 DEFAULT 99;
SELECT legs + 1, age FROM pets ORDER BY id;
ALTER TABLE pets_local RENAME COLUMN name TO nick;
ALTER TABLE pets RENAME COLUMN IF EXISTS name TO nick;
INSERT INTO pets (id, nick) VALUES (4, 'dodo');
SELECT nick, size, age FROM pets ORDER BY id;
ALTER TABLE pets_local CLEAR COLUMN legs SETTINGS mutations_sync = 2;
SELECT sum(legs) FROM pets;
ALTER TABLE pets_local ADD COLUMN toys.worn Array(UInt8);
ALTER TABLE pets ADD COLUMN IF NOT EXISTS toys.worn Array(UInt8);
SELECT id, kind, worn FROM pets ARRAY JOIN toys.kind AS kind, toys.worn AS worn ORDER BY id, kind;
ALTER TABLE pets_local DROP COLUMN id; -- { serverError ALTER_OF_COLUMN_IS_FORBIDDEN }
ALTER TABLE pets_local DROP COLUMN nick; -- { serverError ILLEGAL_COLUMN }
ALTER TABLE pets_local ADD COLUMN legs UInt8; -- { serverError DUPLICATE_COLUMN }
