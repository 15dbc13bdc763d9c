"""What all the clients of one gateway share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from shardjoin.coordinator.gateway.journal import Journal
from shardjoin.coordinator.gateway.route import GatewayPolicy
from shardjoin.coordinator.gateway.router import Router
from shardjoin.coordinator.shuffle import Shuffler
from shardjoin.rewriter.catalog import TableName
from shardjoin.upstream.address import Address, Login, read_urls
from shardjoin.upstream.client import LOOKUP_SECONDS, Client
from shardjoin.upstream.placement import Trust, Verifier
from shardjoin.upstream.request import Request
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Surveyor


class Gateway:
    """It stores nothing, and starts Ray only when a query is first shuffled."""

    def __init__(
        self,
        urls: str | Sequence[str],
        policy: GatewayPolicy,
        settings: Mapping[str, object],
        runtime: str = "ray",
        ray_address: str | None = None,
    ) -> None:
        """Every session starts with `settings`. It raises unless some server answers."""
        addresses, self.login = read_urls(urls)
        self.policy, self.settings = policy, settings
        with ExitStack() as opened:
            self.client = Client()
            opened.callback(self.client.close)
            inquirer = Inquirer(self.client, self.login)
            opened.callback(inquirer.close)
            self.surveyor = Surveyor(inquirer, addresses)
            self.verifier = Verifier(inquirer)
            self.shuffler = Shuffler(self.client, runtime, ray_address)
            self.journal = Journal()
            for part in (self.verifier, self.shuffler, self.journal):
                opened.callback(part.close)
            self.router = Router(inquirer, self.surveyor, self.verifier, self.shuffler, policy)
            self._opened = opened.pop_all()

    def placement(self, login: Login, patience: float = 0) -> dict[TableName, Trust]:
        """Of each Distributed table that this user is shown. Untested parts start being tested."""
        survey = self.surveyor.refresh()
        sql = "SELECT database, name FROM system.tables WHERE engine = 'Distributed'"
        rows = self.client.rows(survey.home, Request(sql, login, timeout=LOOKUP_SECONDS))
        names = {TableName(*row) for row in rows} & survey.catalog.tables.keys()
        is_own = login == self.login
        return self.verifier.verify(survey, sorted(names), for_own_user=is_own, patience=patience)

    def servers(self) -> dict[Address, bool]:
        """Whether each answered when last asked."""
        self.surveyor.recent()
        return {each: each not in self.surveyor.failures for each in self.surveyor.addresses}

    def metrics(self) -> str:
        up = {f'{{server="{n}"}}': int(is_up) for n, is_up in enumerate(self.servers().values(), 1)}
        gauges = {
            "upstream_up": ("Whether each URL, by its place in the list, answered last time", up),
            "parts_tested": ("Parts whose placement was tested", {"": self.verifier.parts_tested}),
        }
        return self.journal.metrics(gauges)

    def close(self) -> None:
        self._opened.close()
