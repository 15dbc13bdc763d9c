-- A date counts from its midnight in UTC, whatever the zone.
SELECT toUnixTimestamp(toDate('2024-01-01'), 'Asia/Tokyo'), toUnixTimestamp(toDate32('2024-01-01'), 'America/Denver');
SELECT toUnixTimestamp(toDate('2024-01-01')) SETTINGS session_timezone = 'Asia/Tokyo';
