"""Reading and replacing the files that users name."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardjoin.semantics.errors import Code, Error, near


def missing_file(name: str, path: Path) -> Error:
    siblings = (sibling.name for sibling in path.parent.glob("*"))
    return Error(Code.FILE_DOESNT_EXIST, f"File {name} does not exist{near(path.name, siblings)}")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise missing_file(str(path), path) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Error(Code.CANNOT_OPEN_FILE, f"Cannot read {path}: {reason}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty file to fill, which takes the place of `path` at once unless the block raises.

    It goes through any link, and keeps the old file's mode and owner.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".shardjoin-{os.urandom(8).hex()}")
    with draft.open("xb") as held:
        try:
            if target.exists():
                target.open("ab").close()  # a file that may not be written may not be replaced
                shutil.copymode(target, draft)
            yield draft
            os.fsync(held.fileno())
            with suppress(OSError):
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
