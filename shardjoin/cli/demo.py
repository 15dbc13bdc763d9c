"""`shardjoin demo`: one join under each mode, then one on which `local` loses rows."""

from __future__ import annotations

import argparse
import threading
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.filesize import decimal as size
from rich.progress import track

from shardjoin.cli.common import FAILED, add_temporary_flag, at_least, stopping_cleanly
from shardjoin.cli.serve import add_port_flag, wait_for_signal
from shardjoin.client import Cluster, connect
from shardjoin.preview import rewrite

SCHEMA = """
CREATE TABLE local_t (id Int64, age Int32, name String, createdat DateTime)
ENGINE = MergeTree ORDER BY id;
CREATE TABLE all_t AS local_t ENGINE = Distributed(twoshard_onerepl, default, local_t, id);
"""
FILL = """
INSERT INTO all_t
SELECT number, intHash32(number) % 100, concat('user', toString(number)),
    toDateTime('2021-05-08 00:00:00') + number
FROM numbers({start:UInt64}, {count:UInt64})
"""
_HEADLINE = (
    "select a.age, sum(b.age) from all_t a local inner join {} b on a.id = b.id group by a.age"
)
BARE = _HEADLINE.format("all_t")
SUBQUERY = _HEADLINE.format("(select id, age from all_t t)")
OFF_KEY = "select count() from all_t a inner join all_t b on a.age = b.id"
_ROWS_IN_AN_INSERT = 1_000_000

_JOIN = """\
SELECT a.age, count(), sum(b.age)
FROM all_t a
JOIN all_t b ON {}
GROUP BY a.age
ORDER BY a.age"""
_IN = "SELECT count()\nFROM all_t\nWHERE age IN (SELECT id FROM all_t WHERE id < 10)"
_RIGHT = "SELECT count()\nFROM all_t a\nRIGHT JOIN all_t b ON a.id + 10 = b.id"
EXAMPLES = (  # of the page: a title, a query, a mode, and a release if it needs one
    ("Join on the sharding key", _JOIN.format("a.id = b.id"), "auto"),
    ("Join off the key", _JOIN.format("a.age = b.id"), "auto"),
    ("local loses rows", _JOIN.format("a.age = b.id"), "local"),
    ("global repeats rows", _RIGHT, "global", "25.8"),
    ("IN across shards", _IN, "auto"),
)


@dataclass(frozen=True)
class Trial:
    title: str
    sql: str
    settings: Mapping[str, str]


def _mode(name: str, **more: str) -> dict[str, str]:
    return {"distributed_product_mode": name, **more}


ON_KEY_TRIALS = (
    Trial("local under 21.3, bare table", BARE, _mode("local", compatibility="21.3")),
    Trial("local under 21.3, subquery", SUBQUERY, _mode("local", compatibility="21.3")),
    Trial("global", BARE, _mode("global")),
    Trial("auto", BARE, _mode("auto")),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", metavar="N", type=at_least(100), default=10_000_000)
    parser.add_argument("--shards", metavar="N", type=at_least(2), default=2)
    parser.add_argument("--runtime", choices=("ray", "inline"), default="ray")
    parser.add_argument(
        "--serve", action="store_true", help="open the page on the demo's data instead"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_port_flag(parser)
    add_temporary_flag(parser)  # which the demo always is


def run(args: argparse.Namespace) -> int:
    out = Console(highlight=False, markup=False, soft_wrap=True)
    status = Console(stderr=True)
    if args.serve:
        return _serve(args, status)
    with _loaded(args, status) as db:
        agree = _on_the_key(db, args, out)
        exact = _off_the_key(db, args, out)
    return 0 if agree and exact else FAILED


def _serve(args: argparse.Namespace, status: Console) -> int:
    from shardjoin.server.listener import bind
    from shardjoin.server.local import ClusterBackend
    from shardjoin.server.options import Options
    from shardjoin.server.play import Example
    from shardjoin.server.running import serving

    examples = [Example(*example) for example in EXAMPLES]
    with (
        bind(Options(port=args.port)) as listener,
        _loaded(args, status) as db,
        serving(ClusterBackend(db._coordinator, listener.options), listener, examples) as stopped,
    ):
        page = f"{listener.url}/play"
        status.print(f"The page is at {page}\nCtrl-C stops it.", highlight=False, markup=False)
        if not args.no_browser:  # for some browsers, `open` returns only when they are closed
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
        wait_for_signal(stopped)
    return 0


@contextmanager
def _loaded(args: argparse.Namespace, status: Console) -> Iterator[Cluster]:
    status.print(f"Starting {args.shards} shards…", highlight=False)
    with stopping_cleanly(), connect(shards=args.shards, runtime=args.runtime) as db:
        db.script(SCHEMA)
        starts = range(0, args.rows, _ROWS_IN_AN_INSERT)
        for start in track(starts, f"Loading {args.rows:,} rows", console=status):
            count = min(_ROWS_IN_AN_INSERT, args.rows - start)
            db.query(FILL, parameters={"start": start, "count": count})
        yield db


def _on_the_key(db: Cluster, args: argparse.Namespace, out: Console) -> bool:
    out.print("\nA join on the sharding key", style="bold underline")
    out.print(BARE)
    answers = [sorted(_show(db, trial, args.shards, out)) for trial in ON_KEY_TRIALS]
    agree = all(answer == answers[0] for answer in answers)
    verdict = f"The answers agree: {len(answers[0])} groups." if agree else "The answers differ!"
    out.print(f"\n{verdict}", style="bold green" if agree else "bold red")
    return agree


def _off_the_key(db: Cluster, args: argparse.Namespace, out: Console) -> bool:
    out.print(
        "\nA join off the sharding key, where every row has one match", style="bold underline"
    )
    out.print(OFF_KEY)
    counts = {}
    for mode in ("local", "auto"):
        ((counts[mode],),) = _show(db, Trial(mode, OFF_KEY, _mode(mode)), args.shards, out)
    out.print()
    for mode, count in counts.items():
        lost = args.rows - count
        style = "bold red" if lost else "bold green"
        out.print(
            f"{mode} finds {count:,} rows, and loses {f'{lost:,}' if lost else 'none'}.",
            style=style,
        )
    return bool(counts["auto"] == args.rows)


def _show(db: Cluster, trial: Trial, shards: int, out: Console) -> list[tuple[Any, ...]]:
    preview = rewrite(trial.sql, schema=SCHEMA, shards=shards, settings=trial.settings)
    out.print(f"\n{trial.title}", style="bold")
    out.print(f"  {preview.sql}", style="cyan")
    for decision in preview.decisions:
        out.print(f"  {decision.alias}: {decision.action}; {decision.reason}", style="dim")
    db.query(trial.sql, trial.settings)  # a first run may compile kernels, so it is not timed
    result = db.query(trial.sql, trial.settings)
    out.print(f"  {result.stats.elapsed:.2f} s, {size(result.stats.bytes_moved)} moved")
    return result.rows()
