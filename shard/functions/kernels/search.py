"""LIKE, searching, replacing and splitting."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Literal
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import UINT64
from shardjoin.shard.batch import layout
from shardjoin.shard.functions import strings, substrings, vectors
from shardjoin.shard.functions.lists import Lists, ranks
from shardjoin.shard.functions.regex import Regex, escape, regex
from shardjoin.shard.functions.regex.matching import MIN_COMPILED_ROWS
from shardjoin.shard.functions.registry import (
    Compute,
    Result,
    integer_of,
    kernel,
    prepared,
    text_of,
)
from shardjoin.shard.functions.size_limit import check_size, fits
from shardjoin.shard.functions.strings import BYTES
from shardjoin.shard.functions.text import to_text
from shardjoin.shard.functions.vectors import Mask, indices

_Search = Callable[..., Result]
_MOST_GROUPS = 8
_IN_TOKEN = np.array([byte >= 0x80 or chr(byte).isalnum() for byte in range(256)])
_TOKENS = {
    "splitByWhitespace": rb"[^\s\x0b]+",
    "splitByNonAlpha": rb"[^\s\x0b[:punct:]]+",
    "tokens": rb"[a-zA-Z0-9\x80-\xff]+",
    "alphaTokens": rb"[a-zA-Z]+",
}


def _by_pattern(names: str) -> Callable[[_Search], _Search]:
    """Registers `search(call, array, *constants)`, to run once for each distinct pattern."""

    def register(search: _Search) -> _Search:
        kernel(names, broadcasts=True)(partial(_for_each_pattern, search))
        return search

    return register


def _for_each_pattern(search: _Search, call: Call, array: pa.Array, *patterns: pa.Array) -> Result:
    rows = max(map(len, patterns))
    if rows == 1:
        return search(call, array, *(pattern[0].as_py() for pattern in patterns))
    array = vectors.broadcast(array, rows)
    groups = reduce(lambda a, b: a * (rows + 1) + b, map(ranks, patterns))
    order = np.argsort(groups, kind="stable")
    results = []
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        constants = (pattern[members[0] % len(pattern)].as_py() for pattern in patterns)
        result = search(call, array.take(indices(members)), *constants)
        results.append(vectors.in_layout(result, layout(call.type)))
    return pa.concat_arrays(results).take(indices(np.argsort(order)))


@lru_cache(maxsize=256)
def _like_parts(pattern: bytes) -> tuple[tuple[bytes, ...], ...]:
    """The pattern split at each %, and each part split at each _."""
    parts: list[list[bytes]] = [[b""]]
    characters = iter(pattern[i : i + 1] for i in range(len(pattern)))
    for character in characters:
        if character == b"%":
            parts.append([b""])
        elif character == b"_":
            parts[-1].append(b"")
        elif character == b"\\":
            following = next(characters, None)
            if following is None:
                message = "Invalid escape sequence at the end of a LIKE pattern"
                raise Error(Code.CANNOT_PARSE_ESCAPE_SEQUENCE, message)
            parts[-1][-1] += following if following in b"%_\\" else character + following
        else:
            parts[-1][-1] += character
    return tuple(map(tuple, parts))


@_by_pattern("like notLike ilike notILike")
def _like(call: Call, array: pa.Array, pattern: bytes) -> Mask:
    parts, ignore_case = _like_parts(pattern), call.name in ("ilike", "notILike")
    if ignore_case or any(len(part) > 1 for part in parts):
        expression = rb"\C*".join(b".".join(map(escape, part)) for part in parts)
        expression = (b"^%b$" % expression).removeprefix(rb"^\C*").removesuffix(rb"\C*$")
        found = regex(expression, ignore_case).matches(array)
    else:
        found = substrings.has_pieces(array, [part[0] for part in parts])
    return ~found if call.name.startswith("not") else found


@_by_pattern("match")
def _match(call: Call, array: pa.Array, pattern: bytes) -> Mask:
    return regex(pattern).matches(array)


@kernel("startsWith endsWith", broadcasts=True)
def _affix(call: Call, array: pa.Array, affix: pa.Array) -> Result:
    starts = call.name == "startsWith"
    if len(affix) == 1:
        return substrings.has_affix(array, affix[0].as_py(), at_end=not starts)
    offsets, data = strings.parts(vectors.broadcast(array, len(affix)))
    sizes = np.minimum(np.diff(offsets), strings.lengths(affix))
    first = offsets[:-1] if starts else offsets[1:] - sizes
    return pc.equal(strings.cut(data, first, first + sizes), affix)


@kernel("position positionUTF8", broadcasts=True)
def _position(call: Call, array: pa.Array, needle: pa.Array, *start: pa.Array) -> Result:
    by_byte = call.name == "position" or strings.is_ascii(array)
    if by_byte and len(needle) == 1 and not start:
        return substrings.find(array, needle[0].as_py()) + 1
    if by_byte and len(array) == len(needle) >= MIN_COMPILED_ROWS and not start:
        return substrings.find_each(array, needle) + 1

    def find(text: bytes, part: bytes, first: int = 1) -> int:
        if by_byte:
            return text.find(part, max(first, 1) - 1) + 1
        whole, sought = (from_bytes(value) for value in (text, part))
        return whole.find(sought, max(first, 1) - 1) + 1

    return vectors.map_rows(find, [array, needle, *start], UINT64)


@_by_pattern("countSubstrings")
def _count(call: Call, array: pa.Array, needle: bytes) -> Result:
    return pc.count_substring(array, needle) if needle else np.zeros(len(array), np.uint64)


@prepared("multiSearchAny multiSearchAnyCaseInsensitive multiMatchAny")
def _any_of(call: Call) -> Compute:
    given = call.args[1]
    assert isinstance(given, Literal) and isinstance(given.value, tuple)
    needles = [needle for needle in given.value if isinstance(needle, bytes)]
    if not needles:
        return lambda *arrays: np.zeros(1, np.uint8)
    patterns = (b"(?:%b)" % n if call.name == "multiMatchAny" else escape(n) for n in needles)
    expression = regex(b"|".join(patterns), "CaseInsensitive" in call.name)
    return lambda array, _: expression.matches(array)


@kernel("hasToken")
def _has_token(call: Call, array: pa.Array, token: pa.Array) -> Result:
    word = text_of(call, 1)
    if not word or any(byte < 0x80 and not chr(byte).isalnum() for byte in word):
        raise Error(Code.BAD_ARGUMENTS, "The token of hasToken must be one word")
    (offsets, data), places = strings.parts(array), substrings.find(array, word)
    starts, found = offsets[:-1] + places, places >= 0
    if not found.any():
        return found
    before, after = (
        _IN_TOKEN[data.take(at, mode="clip")] for at in (starts - 1, starts + len(word))
    )
    is_inside = found & (before & (places > 0) | after & (starts + len(word) < offsets[1:]))
    separator = rb"[\x00-/:-@[-`{-\x7f]"
    later = regex(b"(?:^|%b)%b(?:%b|$)" % (separator, word, separator))
    found[is_inside] = later.matches(array.filter(vectors.to_bits(is_inside)))
    return found


@_by_pattern("hasSubsequence hasSubsequenceUTF8")
def _has_subsequence(call: Call, array: pa.Array, needle: bytes) -> Mask:
    if call.name.endswith("UTF8"):
        pieces = [to_bytes(character) for character in from_bytes(needle)]
    else:
        pieces = [bytes([byte]) for byte in needle]
    return Regex(b"(?s)" + b".*".join(map(escape, pieces)), utf8=False).matches(array)


@kernel("extractGroups extractAllGroupsVertical extractAllGroupsHorizontal")
def _extract_groups(call: Call, array: pa.Array, pattern: pa.Array) -> Result:
    expression = regex(text_of(call, 1))
    if not (count := expression.group_count):
        raise Error(Code.BAD_ARGUMENTS, f"The regular expression of {call.name} has no groups")
    if count > _MOST_GROUPS:
        raise not_implemented(f"Extracting more than {_MOST_GROUPS} groups")
    groups = range(1, count + 1)
    if call.name == "extractGroups":
        found = Lists.of(_side_by_side([expression.extract(array, group) for group in groups]))
        return found.filter(expression.matches(array)[found.rows]).to_array()
    matches = [expression.find_all(array, group) for group in groups]
    if call.name == "extractAllGroupsHorizontal":
        return _side_by_side([each.to_array() for each in matches])
    return matches[0].holding(_side_by_side([each.elements for each in matches]))


def _side_by_side(columns: list[pa.Array]) -> pa.Array:
    """An array for each row, of its values in the columns."""
    rows = len(columns[0])
    order = np.arange(rows * len(columns)).reshape(len(columns), rows).T.ravel()
    return Lists.sized(
        np.full(rows, len(columns)), pa.concat_arrays(columns).take(order)
    ).to_array()


@kernel("extract regexpExtract")
def _extract(call: Call, array: pa.Array, *constants: pa.Array) -> Result:
    expression = regex(text_of(call, 1))
    group = integer_of(call, 2, int(expression.has_group(1)))
    if not expression.has_group(group):
        code = Code.INDEX_OF_POSITIONAL_ARGUMENT_IS_OUT_OF_RANGE
        raise Error(code, f"The regular expression has no group {group}")
    return expression.extract(array, group)


@kernel("extractAll countMatches")
def _extract_all(call: Call, array: pa.Array, pattern: pa.Array) -> Result:
    expression = regex(text_of(call, 1))
    found = expression.find_all(array, int(expression.has_group(1)))
    return found.to_array() if call.name == "extractAll" else found.sizes


@_by_pattern("replaceOne replaceAll")
def _replace(call: Call, array: pa.Array, old: bytes, new: bytes) -> Result:
    if not old:
        return array
    if not fits(array.nbytes * len(new)):
        matches = pc.sum(pc.count_substring(array, old)).as_py()
        check_size(matches * len(new), "A replacement")
    return pc.replace_substring(array, old, new, max_replacements=1 if "One" in call.name else None)


@_by_pattern("replaceRegexpOne replaceRegexpAll")
def _replace_matches(call: Call, array: pa.Array, pattern: bytes, new: bytes) -> Result:
    return regex(pattern).replace(array, new, once="One" in call.name) if pattern else array


def _limited(pieces: Lists, limit: int) -> pa.Array:
    return (pieces.filter(pieces.positions < limit) if limit > 0 else pieces).to_array()


@kernel("splitByString splitByRegexp")
def _split(call: Call, _: pa.Array, array: pa.Array, *limit: pa.Array) -> Result:
    separator = text_of(call, 0)
    if not separator:
        offsets, data = strings.parts(array)
        pieces = Lists(offsets, strings.from_matrix(data.reshape(-1, 1)))
    elif call.name == "splitByRegexp":
        pieces = regex(separator).split(array)
    else:
        pieces = Lists.of(pc.split_pattern(array, separator))
    return _limited(pieces, integer_of(call, 2))


@kernel("_splitKeepingRest")
def _split_keeping_rest(call: Call, _: pa.Array, array: pa.Array, limit: pa.Array) -> Result:
    if not (separator := text_of(call, 0)):
        raise not_implemented("Keeping the rest of a string that is split by no separator")
    most = min(integer_of(call, 2), 1 << 62)
    return Lists.of(pc.split_pattern(array, separator, max_splits=max(most, 0) - 1)).to_array()


@kernel(" ".join(_TOKENS))
def _tokens(call: Call, array: pa.Array, *limit: pa.Array) -> Result:
    return _limited(Regex(_TOKENS[call.name], utf8=False).find_all(array, 0), integer_of(call, 1))


@kernel("arrayStringConcat")
def _join(call: Call, array: pa.Array, *constants: pa.Array) -> Result:
    lists, separator = Lists.of(array), text_of(call, 1)
    lists = lists.filter(vectors.validity(lists.elements))
    check_size(len(lists.elements) * len(separator), "A concatenation")
    texts = to_text(lists.elements, call.args[0].type.elements[0], call.zone)
    return pc.binary_join(lists.holding(texts), pa.scalar(separator, BYTES))
