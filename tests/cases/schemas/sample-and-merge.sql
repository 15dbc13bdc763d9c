-- SAMPLE takes the rows that ClickHouse takes, and a Merge table matches its tables' columns by name.
CREATE TABLE visits_local (id UInt32) ENGINE = MergeTree ORDER BY intHash32(id) SAMPLE BY intHash32(id);
CREATE TABLE visits AS visits_local ENGINE = Distributed('test', 'default', 'visits_local', id);
CREATE TABLE visits_old (id UInt64, note String) ENGINE = MergeTree ORDER BY id;
INSERT INTO visits SELECT number FROM numbers(100000);
INSERT INTO visits_old VALUES (7, 'old');
SELECT count() FROM visits SAMPLE 0.1;
SELECT count() FROM visits SAMPLE 1 / 3 OFFSET 1 / 2;
SELECT count() FROM visits SAMPLE 10000;
SELECT count() FROM visits SAMPLE 1 OFFSET 0.5; -- { serverError ARGUMENT_OUT_OF_BOUND }
SELECT count() FROM visits_old SAMPLE 0.5; -- { serverError SAMPLING_NOT_SUPPORTED }
SELECT id, note, toTypeName(id) FROM merge('^visits(_old)?$') WHERE id = 7 ORDER BY note;
CREATE TABLE older ENGINE = Merge(currentDatabase(), '_old$');
SELECT *, _database, _table FROM older;
SELECT * FROM merge('^none'); -- { serverError CANNOT_EXTRACT_TABLE_STRUCTURE }
