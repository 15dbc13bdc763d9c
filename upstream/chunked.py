"""HTTP's chunked coding, many chunks at a time.

Servers may send chunks of 8 KB. http.client and urllib3 take a dozen calls for each, which costs
several times more than everything else that we do with its rows.
"""

from __future__ import annotations

from http.client import IncompleteRead

_LONGEST_LINE = 1 << 12


class ChunkedBody:
    def __init__(self) -> None:
        self.is_whole = False
        self._line = b""  # the start of one that has not all come
        self._left = 0  # of the present chunk's data
        self._has_last_chunk = False

    def data_in(self, received: bytes) -> bytes:
        """Given the next bytes of the connection, of which there are none once it has closed."""
        if not received:
            raise IncompleteRead(b"")
        raw, at, left = self._line + received, 0, self._left
        view, parts = memoryview(raw), []
        while not self.is_whole:
            if left:
                parts.append(part := view[at : at + left])
                at, left = at + len(part), left - len(part)
            if left or (end := raw.find(b"\n", at)) < 0:
                break
            line, at = raw[at:end].strip(), end + 1
            if self._has_last_chunk:  # trailers follow it, up to an empty line
                self.is_whole = not line
            elif line:  # an empty one ends a chunk's data
                left = _size(line)
                self._has_last_chunk = not left
        self._line, self._left = raw[at:], left
        if len(self._line) > _LONGEST_LINE:
            raise IncompleteRead(b"")
        return b"".join(parts)


def _size(line: bytes) -> int:
    digits = line.partition(b";")[0].strip()
    if not digits or digits.strip(b"0123456789abcdefABCDEF"):
        raise IncompleteRead(b"")
    return int(digits, 16)
