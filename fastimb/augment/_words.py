"""Cutting text of any script into words and the gaps between them."""

import re
import unicodedata
from collections.abc import Container
from functools import cache

# Scripts written without spaces, by the start of their characters' Unicode names.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA"),
    *("THAI", "LAO", "KHMER", "MYANMAR"),
)
_JOINERS = "'\N{RIGHT SINGLE QUOTATION MARK}-.,_"
_INVISIBLE_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"

# Over the letters of `_role`. Python's own \w would cut a Hindi word at each vowel sign.
_WORD = re.compile(r"um*|w[wm]*(?:jw[wm]*)*")


def lookup_key(word: str) -> str:
    """The same for either case, and for composed and decomposed Hangul or accents."""
    return unicodedata.normalize("NFC", word.casefold())


def is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


def split_words(text: str, phrases: Container[str], longest: int) -> tuple[list[str], list[str]]:
    """The words, and the gaps before, between and after them.

    Words that together spell one of `phrases`, of at most `longest` words, count as one.
    """
    spans = word_spans(text)
    words, gaps, position, first = [], [], 0, 0
    while first < len(spans):
        start, last = spans[first][0], min(first + longest, len(spans)) - 1
        while last > first and lookup_key(text[start : spans[last][1]]) not in phrases:
            last -= 1
        gaps.append(text[position:start])
        position, first = spans[last][1], last + 1
        words.append(text[start:position])
    return words, [*gaps, text[position:]]


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer("".join(map(_role, text)))]


@cache
def _role(character: str) -> str:
    """w: part of a word; u: a word by itself; m: a mark on either; j: joins two words."""
    category = unicodedata.category(character)[0]
    if category == "M" or character in _INVISIBLE_JOINERS:
        return "m"
    if category in "LN":
        return "u" if is_unspaced(character) else "w"
    return "j" if character in _JOINERS else " "
