"""`shardjoin load`: files into a table, all or nothing."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from shardjoin.cli import common
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted

if TYPE_CHECKING:
    from shardjoin.client import Cluster
    from shardjoin.formats.input.options import ReadOptions
    from shardjoin.formats.input.source import InputSource

# What a shard may hold while it sorts new rows. A query's own default is far higher.
_SORT_BYTES = 64 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="name, or database.name")
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="may be a glob or compressed; - is standard input"
    )
    making = parser.add_argument_group("making the table")
    making.add_argument(
        "--create", action="store_true", help="make TABLE and TABLE_local from the files' columns"
    )
    making.add_argument("--shard-by", metavar="EXPR", help="its sharding key (default: rand())")
    making.add_argument("--cluster", metavar="NAME", help="its cluster, if the config has several")
    reading = parser.add_argument_group("reading the files")
    reading.add_argument("-f", "--format", help="default: by each file's extension")
    reading.add_argument("--encoding", type=common.text_encoding, help="default: utf-8")
    reading.add_argument(
        "--delimiter", metavar="CHAR", type=_delimiter, help="one character, or tab"
    )
    reading.add_argument(
        "--date-format", metavar="FORMAT", type=_date_format, help="as for strptime: %%d/%%m/%%Y"
    )
    reading.add_argument("--decimal-point", choices=(".", ","), metavar="CHAR", help=". or ,")
    reading.add_argument(
        "--skip-rows", metavar="N", type=common.at_least(0), help="lines above the header"
    )
    reading.add_argument(
        "--skip-unknown-columns", action="store_true", help="leave out those the table lacks"
    )
    common.add_cluster_flags(parser)


def _delimiter(text: str) -> str:
    character = "\t" if text.lower() in ("tab", "\\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one ASCII character, or tab, not {text!r}")
    return character


def _date_format(text: str) -> str:
    try:
        datetime.strptime(datetime.now(UTC).strftime(text), text)
    except (ValueError, re.error):
        raise argparse.ArgumentTypeError(f"strptime cannot use {text!r}") from None
    return text


def run(args: argparse.Namespace) -> int:
    from shardjoin.cli.load_progress import LoadProgress
    from shardjoin.formats.input.rows import FileRows
    from shardjoin.load import created_tables

    if (args.shard_by is not None or args.cluster is not None) and not args.create:
        raise common.UsageError("--shard-by and --cluster go with --create")
    with ExitStack() as held:
        held.enter_context(common.stopping_cleanly())
        sources = list(_sources(args, held))
        progress = held.enter_context(LoadProgress(sources))
        rows = FileRows(progress.sources, _options(args, progress.note), progress.add_rows)
        db = held.enter_context(_cluster(args))
        started = time.perf_counter()
        if args.create:
            progress.begin("Choosing types")
            header = rows.describe(always_nullable=False)
            tables = created_tables(db, args.table, header, args.shard_by, args.cluster)
            for statement in held.enter_context(tables):
                progress.note(f"{statement};")
        progress.begin("Loading")
        count = _insert(db, args.table, rows)
        seconds = time.perf_counter() - started
    files = sources[0].name if len(sources) == 1 else f"{len(sources)} files"
    loaded = f"Loaded {counted(count, 'row')} from {files} into {args.table}"
    print(f"{loaded} in {seconds:.2f} s. {common.where_tables_are(db)}", file=sys.stderr)
    return 0


def _insert(db: Cluster, table: str, rows: object) -> int:
    sort = db._session.state.settings.max_bytes_before_external_sort or _SORT_BYTES
    try:
        return db.insert(table, rows, {"max_bytes_before_external_sort": sort}).stats.rows_written
    except Error as error:
        if error.code == Code.UNKNOWN_TABLE:
            error.message += ". --create --shard-by COLUMN makes a table from the file"
        error.line = error.column = None  # they point into SQL that the user never wrote
        raise


def _options(args: argparse.Namespace, notify: Callable[[str], None]) -> ReadOptions:
    from shardjoin.formats.input.options import ReadOptions

    return ReadOptions(
        delimiter=args.delimiter,
        encoding=args.encoding,
        date_format=args.date_format,
        decimal_point=args.decimal_point,
        skip_rows=args.skip_rows,
        skip_unknown=args.skip_unknown_columns,
        tidy=True,
        guess_format=args.format is None,
        notify=notify,
    )


def _sources(args: argparse.Namespace, held: ExitStack) -> Iterator[InputSource]:
    from shardjoin.formats.input.source import InputSource, matching
    from shardjoin.formats.registry import codec_of, input_format_of

    format = common.known_format(args.format) if args.format else None
    paths = [
        path for name in args.files for path in ([Path(name)] if name == "-" else matching(name))
    ]
    for path in paths:
        name = "standard input" if str(path) == "-" else str(path)
        data: Path | BinaryIO = sys.stdin.buffer if str(path) == "-" else path
        chosen = format or input_format_of(str(path), "Give --format")
        if args.create and not (isinstance(data, Path) and data.is_file()):
            data = _saved(data, held)
        yield InputSource(name, chosen, data, codec_of(name))


def _saved(pipe: Path | BinaryIO, held: ExitStack) -> Path:
    """--create reads everything twice."""
    from shardjoin.formats.input.source import open_file

    path = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="shardjoin-"))) / "input"
    source = held.enter_context(open_file(pipe, "rb")) if isinstance(pipe, Path) else pipe
    with path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


@contextmanager
def _cluster(args: argparse.Namespace) -> Iterator[Cluster]:
    """A failed load leaves no default folder of its own making."""
    from shardjoin.coordinator.config.cluster_file import load_config

    elsewhere = args.config is not None and load_config(args.config).ray_address is not None
    args.runtime = args.runtime or ("ray" if elsewhere else "inline")  # same files, no wait for Ray
    new = not common.DEFAULT_FOLDER.exists()
    with common.connect(args) as db:
        try:
            yield db
        except BaseException:
            # Another load may have made it meanwhile, and left tables in it.
            ours = new and db._coordinator.config.path == common.DEFAULT_FOLDER
            if ours and not db.query("SHOW TABLES").rows():
                db.close()
                shutil.rmtree(common.DEFAULT_FOLDER, ignore_errors=True)
            raise
