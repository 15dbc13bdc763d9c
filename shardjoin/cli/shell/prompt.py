"""The interactive prompt."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import create_output
from pygments.lexers.sql import MySqlLexer

from shardjoin.cli.shell.completion import SqlCompleter
from shardjoin.cli.shell.runner import ScriptRunner
from shardjoin.rewriter.sql import split

PROMPT = "shardjoin> "
_EXIT_WORDS = ("exit", "quit", "\\q")
_VERTICAL = "\\G"
_HELP = """\
End a statement with ; to run it, or with \\G to see each value on a line of its own.
Tab completes, Up and Ctrl-R bring back earlier input, Ctrl-C cancels, Ctrl-D leaves.
Try SHOW TABLES; or EXPLAIN before a query."""


def interact(runner: ScriptRunner, banner: str) -> None:
    completer = SqlCompleter(runner.backend)
    session = PromptSession[str](
        PROMPT,
        multiline=True,
        prompt_continuation="...> ".rjust(len(PROMPT)),
        lexer=PygmentsLexer(MySqlLexer),  # it has ClickHouse's quotes and escapes
        completer=completer,
        complete_while_typing=False,
        history=_history(),
        key_bindings=_bindings(),
        output=create_output(always_prefer_tty=True),
    )
    print(
        f"{banner}\nEnd statements with ; and leave with Ctrl-D. `help` says more.", file=sys.stderr
    )
    while True:
        try:
            text = session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if _command(text) in _EXIT_WORDS:
            return
        _run(runner, text)
        completer.forget()


def _command(text: str) -> str:
    return text.strip().rstrip(";").lower()


def _run(runner: ScriptRunner, text: str) -> None:
    try:
        if _command(text) == "help":
            print(_HELP, file=sys.stderr)
        elif text.rstrip().endswith(_VERTICAL):
            runner.run_script(text.rstrip().removesuffix(_VERTICAL), format="Vertical")
        else:
            runner.run_script(text)
    except KeyboardInterrupt:
        print("\nCancelled.", file=sys.stderr)


def is_complete(text: str) -> bool:
    """Whether Enter should run the text, and not start another line."""
    if _command(text) in (*_EXIT_WORDS, "help"):
        return True
    vertical = text.rstrip().endswith(_VERTICAL)
    sources = split(text.rstrip().removesuffix(_VERTICAL) + ";" if vertical else text)
    if not sources or sources[-1].terminated:
        return True
    return sources[-1].data_start is not None and text.endswith("\n")  # an empty line ends data


def _bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    return bindings


def _history() -> History:
    folder = Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "shardjoin"
    path = folder / "history"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # queries may hold private values
    except OSError as error:
        print(f"History will not be kept: {path}: {error.strerror}", file=sys.stderr)
        return InMemoryHistory()
    return FileHistory(path)
