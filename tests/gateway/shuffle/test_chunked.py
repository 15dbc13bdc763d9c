"""HTTP's chunked coding, however the network cuts it."""

from http.client import IncompleteRead

import pytest

from shardjoin.upstream.chunked import ChunkedBody

WIRE = b"5\r\nab\r\nc\r\nA;name=1\r\n0\r\n\r\n56789\r\n0\r\nTrailer: x\r\n\r\n"


@pytest.mark.parametrize("size", range(1, len(WIRE) + 1, 3))
def test_any_cut_gives_the_same_data_and_ends_at_the_end(size):
    body, data = ChunkedBody(), b""
    for start in range(0, len(WIRE), size):
        assert not body.is_whole
        data += body.data_in(WIRE[start : start + size])
    assert (data, body.is_whole) == (b"ab\r\nc0\r\n\r\n56789", True)


@pytest.mark.parametrize("after", [b"", b"-1\r\n", b"Code: 241\n", b"f" * 5000])
def test_a_body_that_stops_or_goes_astray_is_incomplete(after):
    body = ChunkedBody()
    body.data_in(b"2\r\nab\r\n")
    with pytest.raises(IncompleteRead):
        body.data_in(after)
