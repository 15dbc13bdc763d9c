"""Holds the modes, the findings and the fixes to what a ClickHouse answers."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache

import shardjoin
from shardjoin.preview import offline_scope
from shardjoin.rewriter.check.scripts import check_script, fix_script
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.schema import Script, read_schema
from tests.check.releases import queries

REFUSED = 288
MOST_OFF = 0.02


@dataclass
class Tally:
    judged: int = 0
    faults: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def __str__(self):
        kinds = ("mode off", "false alarm", "missed", "bad fix")
        return f"{self.judged} queries: " + ", ".join(f"{len(self.faults[k])} {k}" for k in kinds)

    def require_sound(self):
        assert self.faults["missed"] == []
        assert self.faults["bad fix"] == []
        for kind in ("mode off", "false alarm"):
            assert len(self.faults[kind]) <= MOST_OFF * self.judged, self.faults[kind]


def compare(cases, answer, settings, *, is_checked_by_default=True):
    """`answer(sql, mode)` asks the ClickHouse that `settings` describe."""
    tally = Tally()
    with shardjoin.connect(shards=2, runtime="inline") as engine:
        inserts = [f"INSERT INTO {table} {queries.values(table)}" for table in queries.TABLES]
        engine.script(";".join([*queries.ddl(), *inserts]))
        for case in cases:
            given = answer(case.sql, case.mode)
            if isinstance(given, int) and given != REFUSED:
                continue  # this release cannot run it at all
            tally.judged += 1
            right = answer(case.on_one_node, "deny")
            own = (*settings.items(), ("distributed_product_mode", case.mode))
            options = [own, own[-1:]] if is_checked_by_default else [own]
            for kind, detail in _faults(case, given, right, answer, engine, options):
                tally.faults[kind].append(f"{case.mode}: {case.sql}\n    {detail}")
    return tally


def _faults(case, given, right, answer, engine, options):
    script = Script("query", case.sql)
    if (ours := _engine_answer(engine, case.sql, options[0])) != given:
        yield "mode off", f"{_brief(ours, right)}, and ClickHouse {_brief(given, right)}"
    if given == right and (errors := _errors(script, _schema(options[0], False))):
        yield "false alarm", errors[0].reason
    for settings in options:
        if given != right and not _errors(script, _schema(settings, False)):
            yield "missed", f"{_brief(given, right)} with {settings}"
        for schema in (_schema(settings, False), _schema(settings, True)):
            fixed = fix_script(script, schema).script
            if (result := answer(fixed.text, case.mode)) != right or _errors(fixed, schema):
                yield "bad fix", f"{fixed.text} gives {_brief(result, right)} with {settings}"


@cache
def _schema(settings, all_placed):
    scope = offline_scope(None, 2, dict(settings))
    schema = read_schema([Script("schema", ";".join(queries.ddl()))], scope)
    return replace(schema, assumptions=Assumptions(all_placed=all_placed))


def _errors(script, schema):
    return [f for f in check_script(script, schema).findings if not f.kind.is_warning]


def _engine_answer(engine, sql, settings):
    try:
        return sorted(engine.query(sql, dict(settings)).format("TSV").decode().splitlines())
    except shardjoin.Error as error:
        return error.code


def _brief(answer, right):
    if isinstance(answer, int):
        return f"error {answer}"
    return "the right rows" if answer == right else f"{len(answer) - len(right):+} rows"
