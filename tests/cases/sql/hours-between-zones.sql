-- Each zone counts hours from its own start, so two zones are off by their offsets in 1970.
SELECT toDateTime('2024-01-01 00:30:00', 'UTC') AS a, toDateTime('2024-01-01 12:00:00', 'Asia/Tokyo') AS b, dateDiff('hour', a, b), age('hour', a, b), age('hour', b, a), dateDiff('hour', a, b, 'UTC'), age('hour', a, b, 'UTC'), dateDiff('minute', a, b);
SELECT toDateTime(1700000000, 'Asia/Kathmandu') AS a, toDateTime64(1700000000.25 + number * 1500, 3, 'America/St_Johns') AS b, dateDiff('hour', a, b), age('hour', a, b), age('hour', b, a) FROM numbers(4);
