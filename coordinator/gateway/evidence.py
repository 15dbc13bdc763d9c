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
from shardjoin.upstream.servers import CUSTOM_PREFIXES, Inquirer
from shardjoin.upstream.survey import Survey
from shardjoin.upstream.views import why_closed

NO_RIGHT = "the user may not read all of these tables and their local tables"
_FILTERS = "additional_table_filters"  # they go by a table's name, and so do not outlive an edit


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

    @lazy
    def closed_view(self) -> str:
        """Why its views' queries may not take their place; "" if they may."""
        if not self.analysis.views:
            return ""
        if not self.may_see:
            return NO_RIGHT
        if self._has_filters:
            return f"{_FILTERS} may name a view"

        def ask(sql: str, more: Mapping[str, str]) -> list[list[str]]:
            return self.requester.rows(sql, {**self.requester.context, **more})

        views = sorted(self.analysis.views)
        return next(filter(None, (why_closed(n, self.survey, ask, use) for n, use in views)), "")

    def is_on(self, setting: str) -> bool:
        return is_on(self.settings, setting)

    @property
    def _has_filters(self) -> bool:
        return self.settings.get(_FILTERS, "{}") not in ("", "{}")

    @property
    def _is_own_user(self) -> bool:
        """A role, or a custom setting that a row policy reads, shows the same user other rows."""
        requester = self.requester
        is_custom = (name.lower().startswith(CUSTOM_PREFIXES) for name in self.settings)
        is_changed = requester.has_session or {"role", "profile"} & {*requester.options}
        return requester.login == self.inquirer.login and not (is_changed or any(is_custom))

    @lazy
    def may_read_local(self) -> bool:
        """A shard may run its part as another user, so the client's rights are proved first."""
        tables = self.analysis.tables | self.analysis.local_tables
        return self._is_own_user or self.requester.may_read(tables)

    def _verified(self, names: Collection[TableName]) -> Mapping[TableName, Trust]:
        if self.is_on("apply_mutations_on_fly"):
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, "mutations are applied on the fly"))
        if self._has_filters:
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, f"{_FILTERS} is set"))
        if not self.may_read_local:
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, NO_RIGHT))
        check = self.requester.flight.check
        return self.verifier.verify(self.survey, names, for_own_user=self._is_own_user, check=check)


def is_on(settings: Mapping[str, str], name: str) -> bool:
    return settings.get(name, "0").lower() not in ("0", "false")
