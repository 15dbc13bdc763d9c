"""Regular expressions, JSON and digests beside chdb: CPU time on one thread, as a ratio.

python -m benchmarks.functions [--rows 1000000] [WORD]
"""

import argparse
import time

from chdb.session import Session

import shardjoin

ROWS = """SELECT number AS n,
    concat('https://shop', toString(n % 97), '.example.com/item/', toString(intHash32(n)), '?ref=',
           if(n % 50 = 0, 'mail', 'ad'), toString(n % 1013), '&lang=en') AS url,
    concat('{"id":', toString(n), ',"user":{"name":"user ', toString(intHash32(n)),
           '","tags":["a","b","c"]},"price":', toString(n % 9973 / 4),
           ',"note":"left at the door","paid":true}') AS doc"""
CALLS = [
    r"match(url, 'ref=mail\\d+')",
    r"match(url, '^https://[a-z]+\\d\\.')",
    "url ILIKE '%REF=MAIL%'",
    r"length(extract(url, 'item/(\\d+)'))",
    r"length(extractAll(url, '\\d+'))",
    r"length(replaceRegexpAll(url, '\\d+', 'N'))",
    r"length(replaceRegexpOne(url, '^https://([^/]+)/.*', '\\1'))",
    "length(domain(url))",
    "length(extractURLParameter(url, 'ref'))",
    "hasToken(doc, 'door')",
    "JSONExtractInt(doc, 'id')",
    "JSONExtractFloat(doc, 'price')",
    "length(JSONExtractString(doc, 'user', 'name'))",
    "length(JSONExtractRaw(doc, 'user'))",
    "length(JSONExtract(doc, 'user', 'tags', 'Array(String)'))",
    "length(JSON_VALUE(doc, '$.user.name'))",
    "length(simpleJSONExtractString(doc, 'note'))",
    *(f"ascii({name}(url))" for name in ("MD5", "SHA1", "SHA256", "SHA512")),
    "halfMD5(url) % 2",
    "CRC32(url) % 2",
]


def cpu_seconds(run, sql):
    """The least of three runs, so that compiling a kernel is left out."""
    times = []
    for _ in range(3):
        start = time.process_time()
        answer = run(sql)
        times.append(time.process_time() - start)
    return min(times), answer


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("word", nargs="?", default="", help="only the calls that hold it")
    options = parser.parse_args()
    rows = f"{ROWS} FROM numbers({options.rows})"
    peer = Session()
    with shardjoin.connect(shards=1, runtime="inline") as db:
        for engine in (db, peer):
            engine.query("SET max_threads = 1")
            engine.query(f"CREATE TABLE t ENGINE = MergeTree ORDER BY n AS {rows}")
        print("| Call | shardjoin, ns a row | chdb | Ratio |\n|---|---|---|---|")
        for call in (call for call in CALLS if options.word in call):
            sql = f"SELECT sum({call}) FROM t"
            ours, found = cpu_seconds(lambda q: db.query(q).format("TSV"), sql)
            theirs, expected = cpu_seconds(lambda q: peer.query(q, "TSV").bytes(), sql)
            assert found == expected, call
            each = 1e9 / options.rows
            print(f"| `{call}` | {ours * each:.0f} | {theirs * each:.0f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
