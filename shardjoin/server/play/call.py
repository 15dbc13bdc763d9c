"""A request from the page, whose views look into the cluster itself."""

from __future__ import annotations

from shardjoin.formats.result import Output
from shardjoin.semantics.errors import not_implemented
from shardjoin.server.call import HttpCall
from shardjoin.server.local import ClusterSession


class PageCall:
    def __init__(self, call: HttpCall) -> None:
        if not isinstance(call.session, ClusterSession):
            raise not_implemented("This view, of tables that are stored elsewhere,")
        self.session, self.settings, self.fields = call.session.session, call.settings, call.fields
        self._call = call

    def execute(self, sql: str) -> Output:
        call = self._call
        return call.session.execute(call.submission(sql), call.connection.attach)
