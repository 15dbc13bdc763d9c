"""A ClickHouse server's configuration file, in XML or YAML, as a tree of elements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from shardjoin.coordinator.config.document import MAX_DEPTH, Entry, read_yaml
from shardjoin.rewriter.disk import read_bytes
from shardjoin.semantics.errors import Code, Error

ROOTS = ("clickhouse", "yandex")


@dataclass
class Element:
    tag: str
    place: Entry  # for errors
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Element] = field(default_factory=list)
    text: str = ""

    def all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def first(self, tag: str) -> Element | None:
        return next(iter(self.all(tag)), None)


def read_elements(path: Path) -> Element:
    return _read_xml(path) if is_xml(path) else root_of(read_yaml(path))


def is_xml(path: Path) -> bool:
    """As the server tells: by the suffix, or else by the first character."""
    if (suffix := path.suffix.lower()) in (".xml", ".yaml", ".yml"):
        return suffix == ".xml"
    return read_bytes(path).lstrip().startswith(b"<")


def root_of(document: Entry) -> Element:
    """YAML may leave the root out."""
    [top] = _elements(ROOTS[0], document.holding(document.items()))
    return next((child for child in top.children if child.tag in ROOTS), top)


def _elements(tag: str, entry: Entry) -> Iterator[Element]:
    """`@name` is an attribute, and a list repeats its tag."""
    if isinstance(entry.content, list):
        items = [found for item in entry.content for found in _elements(tag, item)]
        filled = [item for item in items if item.children or item.text] or items
        shared = {k: v for i in items if i not in filled for k, v in i.attributes.items()}
        for item in filled:
            item.attributes |= shared
        yield from filled
        return
    element = Element(tag, entry, text=entry.content if isinstance(entry.content, str) else "")
    for key, value in entry.content.items() if isinstance(entry.content, dict) else ():
        if key.startswith("@"):
            element.attributes[key[1:]] = value.scalar() if value else ""
        elif key == "#text":
            element.text = value.scalar()
        else:
            element.children += _elements(key, value)
    yield element


def _read_xml(path: Path) -> Element:
    parser = expat.ParserCreate()
    stack = [Element("", Entry(None, origin=str(path)))]

    def start(tag: str, attributes: dict[str, str]) -> None:
        name = f"{stack[-1].place.name}.{tag}".lstrip(".")
        line, column = parser.CurrentLineNumber, parser.CurrentColumnNumber + 1
        element = Element(tag, Entry(None, name, str(path), line, column), attributes)
        if len(stack) > MAX_DEPTH:
            raise element.place.error("is nested too deeply")
        stack[-1].children.append(element)
        stack.append(element)

    def add_text(text: str) -> None:
        stack[-1].text += text

    def end(tag: str) -> None:
        element = stack.pop()
        element.text = element.text.strip()

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.buffer_text = add_text, True
    try:
        parser.Parse(read_bytes(path), True)
    except expat.ExpatError as error:
        message = f"{path} is not valid XML: {expat.ErrorString(error.code)}"
        raise Error(
            Code.INVALID_CONFIG_PARAMETER, message, error.lineno, error.offset + 1
        ) from None
    except (LookupError, ValueError) as error:
        raise Error(Code.INVALID_CONFIG_PARAMETER, f"{path} is not valid XML: {error}") from None
    return stack[0].children[0]
