"""Ports for servers that cannot be told to choose their own."""

import socket
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """The kernel gives it to nobody else meanwhile, but a server that names it may listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
