"""A file for Arrow's writers, whose bytes are passed on as they come."""

from __future__ import annotations

import io


class Sink(io.BytesIO):
    """Holds only what was written since it was last drained. Arrow counts positions itself."""

    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data

    def close(self) -> None:
        """It stays open: a writer's last bytes come as the writer closes it."""
