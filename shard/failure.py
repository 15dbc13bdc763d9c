"""Turns whatever goes wrong into the one kind of error that users see."""

from __future__ import annotations

import errno
import traceback

from shardjoin.semantics.errors import Code, Error


class NodeError(Error):
    """A node is dead, hung or cut off. Another replica of its shard may do its work."""

    node: str

    @classmethod
    def lost(cls, node: str, how: str) -> NodeError:
        error = cls(Code.ALL_CONNECTION_TRIES_FAILED, f"Node {node} {how}")
        error.node = node
        return error


def cancelled() -> Error:
    return Error(Code.QUERY_WAS_CANCELLED, "Query was cancelled")


def closed() -> Error:
    return Error(Code.ABORTED, "The cluster is closed")


def as_error(error: BaseException) -> Error:
    match error:
        case Error():
            return error
        case KeyboardInterrupt() | SystemExit() | GeneratorExit():
            return cancelled()
        case MemoryError():
            return Error(Code.MEMORY_LIMIT_EXCEEDED, "The machine has no more memory")
        case RecursionError():
            return Error(Code.TOO_DEEP_RECURSION, "The query is nested too deeply")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Error(Code.NOT_ENOUGH_SPACE, f"The disk is full: {error}")
        case OSError(filename=str()):
            return Error(Code.CANNOT_OPEN_FILE, f"Cannot use {error.filename}: {error.strerror}")
    fault = Error(Code.LOGICAL_ERROR, f"A fault in shardjoin: {type(error).__name__}: {error}")
    # A note, unlike a traceback, survives the trip from a node.
    fault.add_note("".join(traceback.format_exception(error, limit=-12)))
    return fault
