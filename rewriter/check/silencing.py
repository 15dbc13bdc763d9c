"""The comment that silences a finding: `-- shardjoin: ignore NAME`, on its line or just above."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.sql.strings import skip
from shardjoin.semantics.errors import near

MARKER = "shardjoin:"
COMMENT_OPENERS = ("--", "/*", "//", "# ", "#!")


class Silencers:
    def __init__(self, script: str) -> None:
        self._silenced: dict[int, set[FindingKind]] = defaultdict(set)
        self.mistakes: list[Finding] = []
        line, counted = 1, 0
        for start, end in _comments(script) if MARKER in script else ():
            text = script[start + 2 : end].removesuffix("*/").strip()
            if text.startswith(MARKER):
                line, counted = line + script.count("\n", counted, start), start
                before = script[script.rfind("\n", 0, start) + 1 : start].lstrip("\ufeff")
                self._read(text.removeprefix(MARKER), line, before)

    def __call__(self, kind: FindingKind, line: int) -> bool:
        return kind in self._silenced.get(line, ())

    def _read(self, text: str, line: int, before: str) -> None:
        """Whatever follows the names is the author's reason."""
        verb, name, *rest = [*text.replace(",", " , ").split(), "", ""]
        names = [name]
        while rest[:1] == [","]:
            names, rest = [*names, rest[1]], rest[2:]
        for name in names:
            if verb == "ignore" and name.rstrip(":") in set(FindingKind):
                self._silenced[line if before.strip() else line + 1].add(
                    FindingKind(name.rstrip(":"))
                )
                continue
            reason = f"this comment silences nothing{near(name, FindingKind)}"
            remedy = f"write `-- {MARKER} ignore NAME`, with one of {', '.join(FindingKind)}"
            self.mistakes.append(
                Finding(FindingKind.UNCHECKED, line, len(before) + 1, 2, reason, remedy)
            )


def _comments(script: str) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(script):
        end = skip(script, at)
        if script.startswith(COMMENT_OPENERS, at):
            yield at, end
        at = end
