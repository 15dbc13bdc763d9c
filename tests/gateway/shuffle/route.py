"""The shuffled route by itself, with no router to choose another."""

from contextlib import ExitStack
from dataclasses import replace

from shardjoin.coordinator.processes import Delivery, Process, Record
from shardjoin.coordinator.shuffle import Declined, Shuffler, ShuffleRequest
from shardjoin.formats.output import write
from shardjoin.upstream.address import Login, read_urls
from shardjoin.upstream.client import Client
from shardjoin.upstream.parts import sizes
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Surveyor

TYPED = "TabSeparatedWithNamesAndTypes"


class Route(ExitStack):
    """`placed` names the tables whose rows all went through their key."""

    def __init__(self, urls, placed=(), runtime="inline"):
        super().__init__()
        self.client, self.placed = Client(), placed
        addresses, login = read_urls(urls)
        inquirer = Inquirer(self.client, login)
        self.shuffler = Shuffler(self.client, runtime)
        for each in (self.client, inquirer, self.shuffler):
            self.callback(each.close)
        self.survey = Surveyor(inquirer, addresses).recent()
        self.sizes = sizes(inquirer, self.survey, list(self.survey.catalog.tables))

    def prepare(self, sql, login=None, query_id="q", **options):
        request = ShuffleRequest(
            sql,
            self.survey,
            login or Login(),
            {name: str(value) for name, value in options.items()},
            lambda name: name.table in self.placed,
            self.sizes,
            query_id,
        )
        return self.shuffler.prepare(request)

    def prepared(self, sql, **options):
        prepared = self.prepare(sql, **options)
        assert not isinstance(prepared, Declined), prepared.reason
        return prepared

    def query(self, sql, format=TYPED, **options):
        return text_of(self.prepared(sql, **options), format)

    def reads(self, sql, **options):
        """The SQL that the plan sends to the shards."""
        lines = self.prepared(sql, **options).explain()
        return sorted(line.partition(": ")[2][:-1] for line in lines if "ReadFromUpstream" in line)

    def why_not(self, sql, **options):
        return self.prepare(sql, **options).reason


def new_process():
    return Process(Record("q", "", ""), lambda _: None)


def run(prepared, process=None, **options):
    with (process := process or new_process()).working():
        output = prepared.run(process, **options)
    return replace(output, batches=Delivery(output.batches, process))


def text_of(prepared, format=TYPED):
    return b"".join(write(format, run(prepared))).decode()


def in_any_order(text):
    """Of a result with names and types."""
    lines = text.splitlines()
    return lines[:2] + sorted(lines[2:])
