"""What the page asks for: the tables, a script's statements, and the outcome of one."""

from __future__ import annotations

from dataclasses import asdict

from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.rewriter.sql import split
from shardjoin.server.call import HttpCall
from shardjoin.server.errors import reported
from shardjoin.server.play import cells
from shardjoin.server.play.answer import Answer
from shardjoin.server.play.inspector import Data, Inspector
from shardjoin.server.play.own import RELEASE_SETTING
from shardjoin.server.play.review import as_forwarded, reviewed
from shardjoin.server.play.text import StatementText

SHOWN_ROWS = 1000


def overview(inspector: Inspector) -> Data:
    tables = inspector.overview()  # first, since a gateway proves the password by it
    return {**asdict(inspector.session()), **tables, "isGateway": inspector.is_gateway}


def statements(call: HttpCall, inspector: Inspector, script: str) -> Data:
    texts = ((source, StatementText(script[source.start : source.end])) for source in split(script))
    return {
        "statements": [
            {
                "sql": text.sql,
                "line": source.line,
                "column": source.column,
                "isQuery": text.is_query,
            }
            for source, text in texts
        ]
    }


def run(call: HttpCall, inspector: Inspector, sql: str) -> Data:
    """All that is shown of a statement comes from this one run, with the mode that it had."""
    text = StatementText(sql)
    asked = call.fields.text(MODE_SETTING) or inspector.session().mode
    outcome = reviewed(inspector, text, asked)
    release = inspector.release_for(sql)
    answer = Answer.of(call, call.submission(sql), SHOWN_ROWS)
    if answer.statement and (edited := inspector.edited_sql(answer.statement)):
        outcome |= as_forwarded(sql, edited)
    try:
        outcome |= _contents(answer)
    except Exception as exception:
        answer.error = answer.error or reported(exception)
    mode = text.own_mode or asked
    return {
        **outcome,
        **answer.summary(),
        "mayBeIncomplete": answer.stats.route == "forwarded" and inspector.may_skip_silently(text),
        "mode": mode,
        "innerModes": sorted(text.modes(asked) - {mode}),
        "release": release,
        "changesSession": text.changes_session and not answer.error,
        "chosen": {} if answer.error and not text.is_query else _chosen(text, inspector, release),
    }


def _contents(answer: Answer) -> Data:
    output = answer.output
    if not output.names:
        return {}
    return {**cells.shown(output, answer.kept), "plan": output.profile and output.profile()}


def _chosen(text: StatementText, inspector: Inspector, release: str) -> Data:
    """What it chose by SET, USE or SETTINGS, for the page's controls to follow."""
    session, names = inspector.session(), {each.name for each in text.glance.assignments}
    chosen = {
        "database": session.database,
        "mode": session.mode if text.sets(MODE_SETTING) else text.own_mode,
        "release": session.release
        if text.sets(RELEASE_SETTING)
        else RELEASE_SETTING in names and release,
    }
    return {name: value for name, value in chosen.items() if value}
