"""What must be asked of the servers to route one statement. Each thing is asked once, if at all."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from shardjoin.coordinator.gateway.analysis import Analysis
from shardjoin.coordinator.gateway.lazy import lazy
from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.rewriter.catalog import TableName
from shardjoin.upstream.parts import Size, sizes
from shardjoin.upstream.placement import Standing, Trust, Verifier
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Survey

NO_RIGHT = "the user may not read all of these tables and their local tables"


@dataclass(frozen=True)
class Evidence:
    inquirer: Inquirer
    verifier: Verifier
    survey: Survey
    requester: Requester
    analysis: Analysis
    settings: Mapping[str, str]  # the client's: of its profile, session, request and text
    trust: dict[TableName, Trust] = field(default_factory=dict)  # of the tables asked about

    def placed(self, names: Collection[TableName]) -> frozenset[TableName]:
        """Those of them whose placement is verified."""
        if new := [name for name in names if name not in self.trust]:
            self.trust.update(self._verified(new))
        return frozenset(name for name in names if self.trust[name].standing is Standing.VERIFIED)

    @lazy
    def sizes(self) -> Mapping[TableName, Size]:
        return sizes(self.inquirer, self.survey, self.analysis.tables)

    @lazy
    def may_see(self) -> bool:
        """Whether the client may be told of keys, sizes and views, which another user read."""
        return self.may_read_local or self.requester.may_read(self.analysis.tables)

    def is_on(self, setting: str) -> bool:
        return is_on(self.settings, setting)

    @property
    def _is_own_user(self) -> bool:
        return self.requester.login == self.inquirer.login

    @lazy
    def may_read_local(self) -> bool:
        """A shard may run its part as another user, so the client's rights are proved first."""
        tables = self.analysis.tables | self.analysis.local_tables
        return self._is_own_user or self.requester.may_read(tables)

    def _verified(self, names: Collection[TableName]) -> Mapping[TableName, Trust]:
        if self.is_on("apply_mutations_on_fly"):
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, "mutations are applied on the fly"))
        if not self.may_read_local:
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, NO_RIGHT))
        check = self.requester.flight.check
        return self.verifier.verify(self.survey, names, for_own_user=self._is_own_user, check=check)


def is_on(settings: Mapping[str, str], name: str) -> bool:
    return settings.get(name, "0").lower() not in ("0", "false")
