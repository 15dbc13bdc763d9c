-- Escapes mean the same in a literal, in a type's name and in an array written as text.
SELECT hex('a\d\e\N\/\%\xC3\xA9') AS literal;
SELECT hex(CAST($$['a\d\e\N\/\%\xC3\xA9', 'it''s']$$ AS Array(String))[1]) AS element;
SELECT CAST($$['it''s', 'a\\']$$ AS Array(String)) AS quotes;
SELECT hex(toString(CAST(1, $$Enum8('a\d\e\xC3\xA9' = 1)$$))) AS member;
SELECT toInt8(CAST('é', $$Enum8('\xC3\xA9' = 1)$$)) AS number;
SELECT toTypeName(CAST(tuple(1) AS Tuple(`a\tb` Int8))) AS element_name;
